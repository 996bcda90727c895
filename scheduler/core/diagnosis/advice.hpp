#pragma once

namespace weft::detail::scheduler {

/// The fixes that errors and the status page suggest for tasks that no worker can take.
namespace advice {

inline constexpr const char* no_workers = "Start workers, or see in their logs why they do not join.";
inline constexpr const char* too_few_slots =
    "Lower the task's `cpus`, or give each worker more slots with `nthreads`: in the options of weft::init, as "
    "WEFT_NTHREADS, or as --nthreads.";
inline constexpr const char* fits_no_pool =
    "Ask for less in the task's options, or for jobs that have it: with --cores, --memory, --gres or --resources.";
inline constexpr const char* job_failed = "Mend what keeps the jobs from working, and run again.";
inline constexpr const char* gang_too_large = "Make the gang smaller, or start more workers.";
inline constexpr const char* needs_too_large = "Ask for less in the task's options, or start a worker that has it.";

}  // namespace advice

}  // namespace weft::detail::scheduler
