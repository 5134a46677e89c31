// The jobs that give a plan's tensors their bytes. The arguments must outlive them.
#pragma once

#include "engine/job.hpp"
#include "output/ordered_writer.hpp"

namespace tbq {

std::unique_ptr<Job> quantize_job(const Sources& sources, const Plan& plan, OrderedWriter& writer);
std::unique_ptr<Job> dequantize_job(const Sources& sources, const Plan& plan,
                                    OrderedWriter& writer);

}  // namespace tbq
