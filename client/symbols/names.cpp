#include "client/symbols/names.hpp"

#include <algorithm>
#include <cctype>

namespace weft::detail {
namespace {

constexpr std::string_view operator_word = "operator";

bool is_in_identifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The length of the operator's name at `at`, or zero. The brackets and spaces in such a name are not syntax.
std::size_t operator_length(std::string_view text, std::size_t at) {
  if (!text.substr(at).starts_with(operator_word) || (at > 0 && is_in_identifier(text[at - 1]))) return 0;
  const std::string_view rest = text.substr(at + operator_word.size());
  if (rest.starts_with("()") || rest.starts_with("[]")) return operator_word.size() + 2;
  // After a space comes `new`, `delete` or the type of a conversion.
  const std::size_t end = rest.starts_with(' ') ? rest.find_first_of("(<") : rest.find_first_not_of("+-*/%^&|~!=<>,");
  return end == 0 ? 0 : operator_word.size() + std::min(end, rest.size());
}

// The length of the text in brackets at `at`, with the brackets.
std::size_t bracket_length(std::string_view text, std::size_t at) {
  int angles = 0;
  int others = 0;
  for (std::size_t i = at; i < text.size(); ++i) {
    if (const std::size_t length = operator_length(text, i); length != 0) {
      i += length - 1;
      continue;
    }
    const char c = text[i];
    others += (c == '(' || c == '[' ? 1 : 0) - (c == ')' || c == ']' ? 1 : 0);
    // Inside parentheses, an angle bracket may be a comparison.
    if (others == 0) angles += (c == '<' ? 1 : 0) - (c == '>' ? 1 : 0);
    if (angles == 0 && others == 0) return i + 1 - at;
  }
  return text.size() - at;
}

// The length of what is no part of a name at the start of `text`, or zero.
std::size_t decoration_length(std::string_view text) {
  for (const std::string_view word : {"(anonymous namespace)::", " const", " volatile", " &&", " &", " [", " <"}) {
    if (!text.starts_with(word)) continue;
    if (word == " [" || word == " <") return 1;
    const bool starts_a_name =
        word.starts_with(' ') && text.size() > word.size() && is_in_identifier(text[word.size()]);
    if (!starts_a_name) return word.size();
  }
  return 0;
}

std::string name_in(std::string_view text, bool keep_template_arguments) {
  std::string name;
  for (std::size_t at = 0, length = 0; at < text.size(); at += length) {
    const char c = text[at];
    if (length = decoration_length(text.substr(at)); length != 0) continue;
    if (length = operator_length(text, at); length != 0) {
      name += text.substr(at, length);
    } else if (c == '(' || c == '[' || c == '<') {
      length = bracket_length(text, at);
      if (c == '<' && keep_template_arguments) name += text.substr(at, length);
    } else {
      length = 1;
      // A space ends the type of the result.
      if (c == ' ')
        name.clear();
      else
        name += c;
    }
  }
  return name.empty() ? std::string{text} : name;
}

}  // namespace

std::string name_with_template_arguments(std::string_view declaration) {
  std::string name = name_in(declaration, true);
  for (const std::string_view part : {"(anonymous namespace)::", "[abi:cxx11]"}) {
    for (std::size_t at = name.find(part); at != name.npos; at = name.find(part, at)) name.erase(at, part.size());
  }
  return name;
}

std::string short_name(std::string_view declaration) { return name_in(declaration, false); }

}  // namespace weft::detail
