#pragma once

#include <string_view>

#include "common/slurm/launch_info.hpp"

namespace weft::detail::slurm {

/// Whether the task has surely ended. Slurm's controller does not know of single tasks, so this runs `scontrol
/// listpids` on the task's node, as a short step of the same job. It blocks for up to 10 s, and answers false in any
/// doubt.
[[nodiscard]] bool task_has_ended(const TaskLocation& task);

/// Whether `listing`, the output of `scontrol listpids JOB`, shows that the node's first task of `step` has ended.
[[nodiscard]] bool listing_lacks_first_task(std::string_view listing, std::string_view step);

}  // namespace weft::detail::slurm
