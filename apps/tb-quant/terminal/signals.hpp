// An interrupt only asks the engine to stop, so that it can clean up. The process then dies of
// the same signal, as shells and schedulers expect.
#pragma once

namespace tbq {

void handle_signals();
// For when nothing is left to clean up, and the program may have to wait for another.
void stop_deferring_interrupts();
bool is_interrupted();
void die_if_interrupted();

}  // namespace tbq
