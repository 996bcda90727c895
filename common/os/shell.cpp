#include "common/os/shell.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace weft::detail {
namespace {

std::string in_quotes(const std::string& word) {
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return text + "'";
}

}  // namespace

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char c) {
    constexpr std::string_view harmless = "_-+./:,@%=";
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || harmless.find(c) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? word : in_quotes(word);
}

std::string shell_line(const std::vector<std::string>& words) {
  if (words.empty()) return {};
  // A first word with an equals sign would be an assignment.
  std::string line = words[0].find('=') != std::string::npos ? in_quotes(words[0]) : shell_word(words[0]);
  for (std::size_t i = 1; i < words.size(); ++i) line.append(" ").append(shell_word(words[i]));
  return line;
}

}  // namespace weft::detail
