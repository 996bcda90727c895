#include "cli/run/dry_run.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::cli {
namespace {

Error write_error() { return Error{fmt::format("cannot write the list of commands: {}.", error_text(errno))}; }

void print_line(const std::string& text) {
  if (std::puts(text.c_str()) == EOF) throw write_error();
}

}  // namespace

void list_commands(CommandFile& file, LineCheckpoint* checkpoint) {
  if (ResourceSet resources = file.run_resources(); !resources.resources.empty()) {
    resources.cpus = 0;
    print_line("The whole run has " + printable(resources.text()));
  }
  std::size_t stages = 0;
  std::size_t skipped = 0;
  std::size_t wait_line = 0;
  std::string options;
  while (const std::optional<Line> line = file.next()) {
    if (std::exchange(wait_line, line->wait_line) != line->wait_line || stages == 0) {
      ++stages;
      print_line(stages == 1 ? "Stage 1" : fmt::format("Stage {}, after the #weft wait in line {}", stages, wait_line));
      options.clear();
    }
    if (line->options->text != options) {
      options = line->options->text;
      print_line(options.empty() ? "  With no flags" : "  With " + printable(options));
    }
    const bool skips = checkpoint != nullptr && checkpoint->look_up(*line).earlier_output;
    skipped += skips ? 1 : 0;
    print_line(fmt::format("{:>9}  {}  {}", line->number, skips ? "skip" : "run ", printable(line->text)));
  }
  print_line(fmt::format("Of {} in {}, {} would run{}", counted(file.count(), "command"), counted(stages, "stage"),
                         file.count() - skipped,
                         skipped == 0 ? "" : fmt::format(", and {} succeeded in an earlier run", skipped)));
  if (std::fflush(stdout) != 0) throw write_error();
}

}  // namespace weft::detail::cli
