#include "cli/run/command_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::cli {
namespace {

/// Linux's limit on one argument of a program, less the terminating zero.
constexpr std::size_t max_command_bytes = (std::size_t{128} << 10) - 1;

Error copy_error() {
  return Error{fmt::format("cannot keep a copy of the commands in /tmp: {}. Make room there.", error_text(errno))};
}

// A directive is "#weft" alone or followed by flags. Any other line that starts with that word is a comment.
bool is_directive(std::string_view text) {
  const auto same_letter = [](char given, char wanted) {
    return std::tolower(static_cast<unsigned char>(given)) == wanted;
  };
  if (!std::ranges::equal(text.substr(0, launch::run_directive.size()), launch::run_directive, same_letter))
    return false;
  const std::string_view rest = trimmed(text.substr(launch::run_directive.size()));
  return rest.empty() || rest.starts_with("--");
}

bool is_continued(std::string_view text) { return (text.size() - text.find_last_not_of('\\') - 1) % 2 == 1; }

// Trims the text, but keeps a trailing space that a backslash escapes.
std::string without_blanks(const std::string& text) {
  const std::string_view inner = trimmed(text);
  return {inner.data(), inner.size() + (is_continued(inner) ? 1 : 0)};
}

TaskOptions parse_options(const launch::Flags& flags) {
  const launch::Settings settings{flags, launch::run_directive};
  TaskOptions options;
  options.cpus = settings.integer("cpus");
  options.gpus = settings.integer("gpus");
  options.memory = settings.bytes("memory");
  options.retries = settings.integer("retries");
  if (const std::optional<Duration> timeout = settings.duration("timeout"); timeout != Duration{})
    options.timeout = timeout;
  return options;
}

/// The flags that a `#weft` line takes, with their dashes.
std::vector<std::string> directive_flags() {
  std::vector<std::string> flags;
  for (const launch::SettingSpec& setting : launch::all_settings()) {
    if (setting.is_taken_by(launch::run_directive)) flags.push_back(fmt::format("--{}", setting.name));
  }
  return flags;
}

}  // namespace

CommandFile::CommandFile(const std::string& path, launch::Flags flags)
    : flags_{std::move(flags)}, options_{std::make_shared<const TaskOptions>(parse_options(flags_))} {
  TextFile file{path};
  copy_.reset(std::tmpfile());
  if (!copy_) throw copy_error();
  while (std::optional<std::string> line = file.next_line(max_command_bytes)) {
    const std::size_t number = file.line_number();
    const std::string start{trimmed(*line)};
    if (is_directive(start)) {
      try {
        (void)options_after(start);
      } catch (const launch::UsageError& error) {
        file.reject(error.what());
      }
      copy(0, start);
    }
    if (start.empty() || start.front() == '#') continue;
    // A line that ends in a backslash stays one command with the next, since running the halves separately could do
    // harm. The line break is kept and left to the shell, which joins the halves unless the backslash is in a comment.
    while (is_continued(*line)) {
      const std::optional<std::string> more =
          file.next_line(max_command_bytes - std::min(max_command_bytes, line->size() + 1));
      if (!more) file.reject("the file ends after a backslash. Complete the command, or remove the backslash.");
      line->append(1, '\n').append(*more);
    }

    copy(number, without_blanks(*line));
    ++count_;
  }
  if (std::fflush(copy_.get()) != 0 || std::fseek(copy_.get(), 0, SEEK_SET) != 0) throw copy_error();
}

// Appends a record to the copy: the line number, the size and the text. A directive has the line number 0.
void CommandFile::copy(std::size_t number, const std::string& text) {
  const std::array header{number, text.size()};
  if (std::fwrite(header.data(), sizeof header, 1, copy_.get()) != 1 || std::fputs(text.c_str(), copy_.get()) == EOF)
    throw copy_error();
}

std::optional<Line> CommandFile::next() {
  for (std::array<std::size_t, 2> header{}; std::fread(header.data(), sizeof header, 1, copy_.get()) == 1;) {
    Line line{header[0], std::string(header[1], '\0'), options_};
    if (std::fread(line.text.data(), line.text.size(), 1, copy_.get()) != 1) break;
    if (line.number != 0) return line;
    options_ = std::make_shared<const TaskOptions>(options_after(line.text));
  }
  if (std::ferror(copy_.get()) != 0)
    throw Error{fmt::format("cannot read the copy of the commands in /tmp: {}.", error_text(errno))};
  return std::nullopt;
}

TaskOptions CommandFile::options_after(const std::string& directive) const {
  std::string rest = directive.substr(launch::run_directive.size());
  rest = rest.substr(0, rest.find('#'));
  std::ranges::replace(rest, '=', ' ');
  std::istringstream words{rest};
  static const std::vector<std::string> known = directive_flags();
  launch::Flags flags = flags_;
  for (std::string flag; words >> flag;) {
    if (std::ranges::count(known, flag) == 0) {
      throw launch::UsageError{fmt::format("'{}' is not {}, which are what #weft takes.", shortened(flag, 80),
                                           launch::as_alternatives(known))};
    }
    if (!(words >> flags[flag.substr(2)]))
      throw launch::UsageError{flag + " has no value. Write it as in #weft --cpus 4."};
  }
  return parse_options(flags);
}

}  // namespace weft::detail::cli
