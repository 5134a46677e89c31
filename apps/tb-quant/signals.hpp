// An interrupt only asks the engine to stop, so that it can clean up. The process then dies of
// the same signal, as shells and schedulers expect.
#pragma once

namespace tbq {

void handle_signals();
bool is_interrupted();
void die_if_interrupted();

}  // namespace tbq
