// The jobs that give a plan's tensors their bytes. The arguments must outlive them.
#pragma once

#include "engine/job.hpp"
#include "output/ordered_writer.hpp"
#include "output/spool.hpp"

namespace tbq {

// The spool has the calibrated tensors, if there are any.
std::unique_ptr<Job> quantize_job(const Sources& sources, const Plan& plan, OrderedWriter& writer,
                                  const Spool* spool);
std::unique_ptr<Job> dequantize_job(const Sources& sources, const Plan& plan,
                                    OrderedWriter& writer);

}  // namespace tbq
