#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "launch/autoscaler/batch_system.hpp"

/// What AutoscalerCore asks its caller to do.
namespace weft::detail::launch {
namespace action {

/// Submit one job, and answer with `AutoscalerCore::on_submitted`.
struct Submit {};
/// List the queue, and answer with `AutoscalerCore::on_listed` or `AutoscalerCore::on_listing_failed`.
struct List {};
struct Cancel {
  std::vector<std::string> job_ids;
};
/// Tell the job's workers to drain and exit.
struct Retire {
  std::string job_id;
};
/// Log something that is normal, and explains what happens next.
struct Note {
  std::string text;
};
/// Give the user a warning, or an error if `fatal`.
struct Alert {
  bool fatal = false;
  std::string text;
  std::optional<JobStatus> failed_job{};  ///< A job whose exit code and log belong after the text.
};

}  // namespace action

using Action = std::variant<action::Submit, action::List, action::Cancel, action::Retire, action::Note, action::Alert>;

}  // namespace weft::detail::launch
