#include "common/protocol/failure_chain.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t longest_chain = 8192;
constexpr std::string_view omission = "\nand in further tasks";

}  // namespace

bool is_chain_full(std::string_view text) { return text.size() >= longest_chain && text.ends_with(omission); }

std::string passed_through(const std::string& text, const std::string& task) {
  if (is_chain_full(text)) return text;
  // However long the first message is, the nearest task is named.
  const bool has_room = text.size() < longest_chain || text.find(passed_on_mark) == std::string::npos;
  return has_room ? text + "\nin " + task : text + std::string{omission};
}

}  // namespace weft::detail
