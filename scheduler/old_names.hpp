// SHIM FILE
#pragma once
namespace weft::detail {
using scheduler::Scheduler;
using Supply = scheduler::AutoscalerStatus;
using Usage = scheduler::WorkerDemand;
}  // namespace weft::detail
