#include "cli/run/command_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::cli {
namespace {

constexpr int max_comment_warnings = 5;

Error copy_error() {
  return Error{fmt::format("cannot keep a copy of the commands in /tmp: {}. Make room there.", error_text(errno))};
}

bool is_continued(std::string_view text) { return (text.size() - text.find_last_not_of('\\') - 1) % 2 == 1; }

// Trims the text, but keeps a trailing space that a backslash escapes.
std::string_view without_blanks(const std::string& text) {
  const std::string_view inner = trimmed(text);
  return {inner.data(), inner.size() + (is_continued(inner) ? 1 : 0)};
}

}  // namespace

CommandFile::CommandFile(std::string path, launch::Flags flags) : path_{std::move(path)}, flags_{std::move(flags)} {
  // On the command line, --resources says what the run has, and not what each command asks for.
  launch::Settings{flags_, launch::run_directive}.add_resources("resources", run_resources_);
  flags_.erase("resources");
  options_ = options_with({});
  // Directives are slow to parse, so they are checked only once the input is known to end.
  copy_file();
  check_directives();
}

void CommandFile::reject(std::size_t line, const std::string& why) const { throw line_error(path_, line, why); }

void CommandFile::copy_file() {
  TextFile file{path_};
  copy_.reset(std::tmpfile());
  if (!copy_) throw copy_error();
  int warnings = 0;
  while (std::optional<std::string> line = file.next_line()) {
    const std::size_t number = file.line_number();
    const std::string_view start = trimmed(*line);
    if (as_directive(start)) {
      write_record(number, start);
    } else if (warnings < max_comment_warnings && (starts_like_directive(start) || is_spaced_wait(start))) {
      ++warnings;
      log::warning("{}, line {}: '{}' is taken as a comment. For a directive, write #weft and then flags or wait.",
                   printable(path_), number, printable(shortened(start, 80)));
    }
    if (start.empty() || start.front() == '#') continue;
    // A line that ends in a backslash stays one command with the next, since running the halves separately could do
    // harm. The line break is kept and left to the shell, which joins the halves unless the backslash is in a comment.
    while (is_continued(*line)) {
      const std::optional<std::string> more = file.next_line(line->size() + 1);
      if (!more) file.reject("the file ends after a backslash. Complete the command, or remove the backslash.");
      if (as_directive(trimmed(*more)).value_or(Directive{}).waits)
        file.reject("this #weft wait would be part of the command above, which ends in a backslash. Remove that.");
      line->append(1, '\n').append(*more);
    }

    write_record(number, without_blanks(*line));
    ++count_;
  }
  rewind();
}

void CommandFile::check_directives() {
  bool names_resources = false;
  std::set<std::string> held;
  while (const std::optional<Record> record = read_record()) {
    const std::optional<std::string_view> text = as_directive(record->text).value_or(Directive{}).flags;
    if (!text) continue;
    try {
      const launch::Flags own = parse_directive_flags(*text);
      names_resources |= own.contains("resources");
      const std::shared_ptr<const LineOptions> options = options_with(own);
      for (const auto& [name, units] : options->held.resources) held.insert(name);
      for (const auto& [name, amount] : options->task.resources) {
        if (Request& largest = worker_requests_[name]; amount > largest.amount) largest = {amount, record->number};
      }
    } catch (const launch::UsageError& error) {
      reject(record->number, error.what());
    }
  }
  rewind();

  if (!names_resources) return hold_one_of_each_resource();
  for (const auto& [name, units] : run_resources_.resources) {
    if (!held.contains(name))
      log::warning("--resources: {} limits nothing, since no `#weft --resources` line asks for it.", printable(name));
  }
}

void CommandFile::hold_one_of_each_resource() {
  std::vector<std::string> items;
  items.reserve(run_resources_.resources.size());
  for (const auto& [name, units] : run_resources_.resources)
    items.push_back(fmt::format("{}={}", name, std::min(1.0, static_cast<double>(units) / ResourceSet::resource_unit)));
  if (!items.empty()) flags_["resources"] = joined(items, ",");
  options_ = options_with({});
}

std::optional<Line> CommandFile::next() {
  while (std::optional<Record> record = read_record()) {
    const std::optional<Directive> directive = as_directive(record->text);
    if (!directive) return Line{record->number, std::move(record->text), options_, wait_line_};
    if (directive->waits) wait_line_ = record->number;
    if (directive->flags) options_ = options_with(parse_directive_flags(*directive->flags));
  }
  return std::nullopt;
}

std::shared_ptr<const LineOptions> CommandFile::options_with(launch::Flags own) const {
  own.insert(flags_.begin(), flags_.end());
  return std::make_shared<const LineOptions>(own, run_resources_);
}

// A record is the line number, the size and the text.
void CommandFile::write_record(std::size_t number, std::string_view text) {
  const std::array header{number, text.size()};
  if (std::fwrite(header.data(), sizeof header, 1, copy_.get()) != 1 ||
      std::fwrite(text.data(), text.size(), 1, copy_.get()) != 1)
    throw copy_error();
}

std::optional<CommandFile::Record> CommandFile::read_record() {
  if (std::array<std::size_t, 2> header{}; std::fread(header.data(), sizeof header, 1, copy_.get()) == 1) {
    Record record{header[0], std::string(header[1], '\0')};
    if (std::fread(record.text.data(), record.text.size(), 1, copy_.get()) == 1) return record;
  }
  if (std::ferror(copy_.get()) != 0)
    throw Error{fmt::format("cannot read the copy of the commands in /tmp: {}.", error_text(errno))};
  return std::nullopt;
}

void CommandFile::rewind() {
  if (std::fseek(copy_.get(), 0, SEEK_SET) != 0) throw copy_error();  // Seeking flushes what was written.
}

}  // namespace weft::detail::cli
