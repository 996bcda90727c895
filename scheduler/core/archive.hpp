// SHIM FILE
#pragma once
#include "scheduler/core/records/checkpoint_requests.hpp"
namespace weft::detail {
using scheduler::DurableCounts;
using scheduler::Key;
using ArchiveOrders = scheduler::CheckpointRequests;
using Archived = scheduler::CheckpointHit;
}  // namespace weft::detail
