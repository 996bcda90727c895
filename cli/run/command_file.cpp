#include "cli/run/command_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>

#include "common/base/text.hpp"

namespace weft::detail::command {
namespace {

constexpr std::size_t longest_command = (std::size_t{128} << 10) - 1;
constexpr std::string_view directive_start = "#weft";

Error no_room() {
  return Error{fmt::format("cannot keep a copy of the commands in /tmp: {}. Make room there.", error_text(errno))};
}

// "#weft" alone, or before flags. Any other comment may start with the word.
bool is_directive(std::string_view text) {
  const auto same_letter = [](char given, char wanted) {
    return std::tolower(static_cast<unsigned char>(given)) == wanted;
  };
  if (!std::ranges::equal(text.substr(0, directive_start.size()), directive_start, same_letter)) return false;
  const std::string_view rest = trimmed(text.substr(directive_start.size()));
  return rest.empty() || rest.starts_with("--");
}

bool is_continued(std::string_view text) { return (text.size() - text.find_last_not_of('\\') - 1) % 2 == 1; }

// A space that a backslash protects belongs to the last word.
std::string without_blanks(const std::string& text) {
  const std::string_view inner = trimmed(text);
  return {inner.data(), inner.size() + (is_continued(inner) ? 1 : 0)};
}

TaskOptions parse_options(const Flags& flags) {
  // The variables of these names belong to other settings.
  const Settings settings{flags};
  TaskOptions options;
  if (flags.contains("cpus")) options.cpus = settings.count("cpus", 1, 65536);
  if (flags.contains("gpus")) options.gpus = settings.count("gpus", 0, 1);
  if (flags.contains("memory")) options.memory = settings.bytes("memory");
  if (flags.contains("retries")) options.retries = settings.count("retries", 0, 1000);
  if (flags.contains("timeout") && settings.duration("timeout") != Duration{})
    options.timeout = settings.duration("timeout");
  return options;
}

}  // namespace

std::vector<SettingInfo> flags_for_each_command() {
  return {{"cpus", "N", 0, "The slots that each command occupies (default: 1)"},
          {"gpus", "0|1", 0, "Whether each command has a GPU to itself. WEFT_GPUS chooses the workers' cards"},
          {"memory", "BYTES", 0, "The memory that each command reserves on its worker, such as 4GiB"},
          {"retries", "N", 0, "Further tries of a command that fails (default: 0)"},
          {"timeout", "DURATION", 0, "End a try after this long, such as 90s or 2h (default: off)"}};
}

CommandFile::CommandFile(const std::string& path, Flags flags)
    : flags_{std::move(flags)}, options_{std::make_shared<const TaskOptions>(parse_options(flags_))} {
  TextFile file{path};
  copy_.reset(std::tmpfile());
  if (!copy_) throw no_room();
  while (std::optional<std::string> line = file.next_line(longest_command)) {
    const std::size_t number = file.line_number();
    const std::string start{trimmed(*line)};
    if (is_directive(start)) {
      try {
        (void)options_after(start);
      } catch (const UsageError& error) {
        file.reject(error.what());
      }
      copy(0, start);
    }
    if (start.empty() || start.front() == '#') continue;
    // Running the halves of such a command apart could do harm. The shell joins them, but for a backslash in a comment.
    while (is_continued(*line)) {
      const std::optional<std::string> more =
          file.next_line(longest_command - std::min(longest_command, line->size() + 1));
      if (!more) file.reject("the file ends after a backslash. Complete the command, or remove the backslash.");
      line->append(1, '\n').append(*more);
    }

    copy(number, without_blanks(*line));
    ++count_;
  }
  if (std::fflush(copy_.get()) != 0 || std::fseek(copy_.get(), 0, SEEK_SET) != 0) throw no_room();
}

// Number 0 stands for a directive.
void CommandFile::copy(std::size_t number, const std::string& text) {
  const std::array head{number, text.size()};
  if (std::fwrite(head.data(), sizeof head, 1, copy_.get()) != 1 || std::fputs(text.c_str(), copy_.get()) == EOF)
    throw no_room();
}

std::optional<Line> CommandFile::next() {
  for (std::array<std::size_t, 2> head{}; std::fread(head.data(), sizeof head, 1, copy_.get()) == 1;) {
    Line line{head[0], std::string(head[1], '\0'), options_};
    if (std::fread(line.text.data(), line.text.size(), 1, copy_.get()) != 1) break;
    if (line.number != 0) return line;
    options_ = std::make_shared<const TaskOptions>(options_after(line.text));
  }
  if (std::ferror(copy_.get()) != 0)
    throw Error{fmt::format("cannot read the copy of the commands in /tmp: {}.", error_text(errno))};
  return std::nullopt;
}

TaskOptions CommandFile::options_after(const std::string& directive) const {
  std::string rest = directive.substr(directive_start.size());
  rest = rest.substr(0, rest.find('#'));
  std::ranges::replace(rest, '=', ' ');
  std::istringstream words{rest};
  const std::vector<SettingInfo> known = flags_for_each_command();
  Flags flags = flags_;
  for (std::string flag; words >> flag;) {
    if (!flag.starts_with("--") || std::ranges::count(known, flag.substr(2), &SettingInfo::name) == 0) {
      throw UsageError{
          fmt::format("'{}' is not --cpus, --gpus, --memory, --retries or --timeout, which are what "
                      "#weft takes.",
                      shortened(flag, 80))};
    }
    if (!(words >> flags[flag.substr(2)])) throw UsageError{flag + " has no value. Write it as in #weft --cpus 4."};
  }
  return parse_options(flags);
}

}  // namespace weft::detail::command
