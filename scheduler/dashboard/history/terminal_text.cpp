#include "scheduler/dashboard/history/terminal_text.hpp"

#include <algorithm>

namespace weft::detail::dashboard {
namespace {

constexpr char escape = '\x1b';

bool is_within(char c, char first, char last) { return c >= first && c <= last; }

// Returns the size of the escape sequence at the start of `text`, by the grammar of ECMA-48. It never includes a line
// end, so a sequence that was cut short hides no more than its own line.
std::size_t sequence_size(std::string_view text) {
  const char kind = text.size() > 1 ? text[1] : '\n';
  if (kind == ']') {  // A title or a link. A bell ends it, or another sequence.
    return std::min(text.find_first_of("\a\x1b\n", 2), text.size());
  }
  std::size_t size = kind == '[' ? 2 : 1;
  const char last_parameter = kind == '[' ? '?' : '/';
  while (size < text.size() && is_within(text[size], ' ', last_parameter)) ++size;
  return size < text.size() && is_within(text[size], '0', '~') ? size + 1 : size;
}

void erase_last_character(std::string& text) {
  while (!text.empty() && text.back() != '\n') {
    const bool is_continuation = (static_cast<unsigned char>(text.back()) & 0xc0) == 0x80;
    text.pop_back();
    if (!is_continuation) return;
  }
}

}  // namespace

void drop_overwritten(std::string& text) {
  if (text.find('\r') == text.npos) return;
  std::string kept;
  std::size_t line_start = 0;
  for (const char c : text) {
    if (c != '\r' && c != '\n' && kept.ends_with('\r')) kept.resize(line_start);
    kept += c;
    if (c == '\n') line_start = kept.size();
  }
  text = std::move(kept);
}

std::string plain_text(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const char c = text.front();
    if (c == '\b') erase_last_character(plain);
    if (c == '\n' || c == '\t' || (static_cast<unsigned char>(c) >= ' ' && c != '\x7f')) plain += c;
    text.remove_prefix(c == escape ? sequence_size(text) : 1);
  }
  return plain;
}

}  // namespace weft::detail::dashboard
