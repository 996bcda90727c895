#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weft/options.hpp>

#include "launch/config/settings.hpp"

namespace weft::detail::cli {

/// What a `#weft` line says.
struct Directive {
  bool waits = false;  ///< The line is `#weft wait`, which ends a stage.
  /// The text of the line's flags, which replace those of the last line that had any. It is empty for `#weft` alone.
  std::optional<std::string_view> flags{};
};

/// Whether a trimmed line starts with the word `#weft`, in any case.
[[nodiscard]] bool starts_like_directive(std::string_view line);
/// Whether the trimmed line would be `#weft wait` without the blanks after its `#`.
[[nodiscard]] bool is_spaced_wait(std::string_view line);
/// Returns nothing unless the trimmed line is `#weft` alone, or is followed by flags or by `wait`.
[[nodiscard]] std::optional<Directive> as_directive(std::string_view line);
/// Parses `Directive::flags`. The values are not checked yet. Throws UsageError.
[[nodiscard]] launch::Flags parse_directive_flags(std::string_view text);

/// How the commands between two `#weft` lines run.
struct LineOptions {
  /// Takes the flags that a `#weft` line may have, and ignores others. `run_resources` is what the whole run has.
  /// Throws UsageError.
  LineOptions(const launch::Flags& flags, const ResourceSet& run_resources);

  TaskOptions task;  ///< Its `resources` are those that the run lacks, and that a worker must therefore offer.
  ResourceSet held;  ///< What a command holds of the run's own resources.
  std::string text;  ///< The flags, as a user would write them.
};

}  // namespace weft::detail::cli
