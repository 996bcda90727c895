#include "launch/slurm/command_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

constexpr std::string_view record_start = "<weft|";
constexpr std::string_view record_end = "|weft>";
constexpr std::string_view digits = "0123456789";
constexpr std::size_t npos = std::string_view::npos;

/// The length of the escape sequence that `text` starts with, by the three forms of ECMA-48.
std::size_t escape_length(std::string_view text) {
  const auto through_first = [&](std::size_t from, char lowest_final) {
    const auto is_final = [&](char c) { return c >= lowest_final && c <= '~'; };
    std::size_t at = from;
    while (at < text.size() && text[at] != '\n' && !is_final(text[at])) ++at;
    return at < text.size() && text[at] != '\n' ? at + 1 : at;
  };
  if (text.starts_with("\033[")) return through_first(2, '@');
  // A title or a link ends with a bell, or with another escape sequence.
  if (text.starts_with("\033]")) return std::min(text.find_first_of("\a\033\n", 2), text.size());
  return through_first(1, '0');
}

using Numbers = std::set<std::uint32_t, std::greater<>>;

std::vector<std::string> as_job_ids(Numbers numbers) {
  numbers.erase(0);
  std::vector<std::string> ids;
  for (const std::uint32_t number : numbers) ids.push_back(std::to_string(number));
  return ids;
}

}  // namespace

std::string without_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const char c = text.front();
    if (c != '\033' && c != '\r' && c != '\a') plain += c;
    text.remove_prefix(c == '\033' ? escape_length(text) : 1);
  }
  return plain;
}

std::string record_format(std::string_view fields) {
  return fmt::format("--format={}{}{}", record_start, fields, record_end);
}

std::vector<std::string> records_in(std::string_view output) {
  std::vector<std::string> records;
  for (const std::string& line : split(output, '\n')) {
    const std::size_t start = line.find(record_start);
    if (start == npos) continue;
    const std::string rest = line.substr(start + record_start.size());
    // A wrapper that shows its arguments prints the format itself.
    if (const std::size_t end = rest.rfind(record_end); end != npos && !rest.starts_with('%'))
      records.push_back(rest.substr(0, end));
  }
  return records;
}

bool is_job_id(std::string_view text) { return whole_integer<std::uint32_t>(text) > 0U; }

std::vector<std::string> announced_job_ids(std::string_view output) {
  constexpr std::string_view sentence = "Submitted batch job ";
  Numbers numbers;
  for (std::size_t at = output.find(sentence); at != npos; at = output.find(sentence, at + 1))
    numbers.insert(leading_integer<std::uint32_t>(output.substr(at + sentence.size())).value_or(0));
  return as_job_ids(std::move(numbers));
}

std::vector<std::string> possible_job_ids(std::string_view output) {
  Numbers numbers;
  for (std::size_t at = output.find_first_of(digits); at != npos;) {
    numbers.insert(leading_integer<std::uint32_t>(output.substr(at)).value_or(0));
    at = output.find_first_of(digits, output.find_first_not_of(digits, at));
  }
  return as_job_ids(std::move(numbers));
}

std::string error_lines(std::string_view program, std::string_view output) {
  const std::vector<std::string> starts{fmt::format("{}: error: ", program), fmt::format("{}: fatal: ", program),
                                        fmt::format("{}: unrecognized option", program),
                                        fmt::format("{}: invalid option", program), "allocation failure: "};
  std::vector<std::string> lines;
  for (const std::string& line : split(output, '\n')) {
    std::size_t first = npos;
    for (const std::string& start : starts) first = std::min(first, line.find(start));
    if (first != npos) lines.push_back(line.substr(first));
  }
  return joined(lines, "\n");
}

}  // namespace weft::detail::slurm
