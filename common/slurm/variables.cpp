#include "common/slurm/variables.hpp"

#include <algorithm>

#include "common/base/number.hpp"

namespace weft::detail::slurm {

std::string Variables::text(const std::string& name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::string{} : found->second;
}

std::string Variables::first_of(std::initializer_list<const char*> names) const {
  const auto* found = std::ranges::find_if(names, [&](const char* name) { return !text(name).empty(); });
  return found == names.end() ? std::string{} : text(*found);
}

std::optional<int> Variables::integer(const std::string& name) const { return whole_integer<int>(text(name)); }

std::uint64_t Variables::amount(const std::string& name) const {
  return leading_integer<std::uint32_t>(text(name)).value_or(0);
}

void Variables::remove(std::initializer_list<std::string_view> prefixes) {
  const auto matches = [&](const auto& variable) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return variable.first.starts_with(prefix); });
  };
  std::erase_if(values, matches);
}

}  // namespace weft::detail::slurm
