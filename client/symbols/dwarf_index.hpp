#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/symbols/address_ranges.hpp"
#include "client/symbols/source_frame.hpp"

namespace weft::detail {

/// Finds the source of an address in one file's debug information. libdw's own search goes through a whole compilation
/// unit for each address, and misses functions that are nested in namespaces or in other functions, so this indexes
/// each unit once.
class DwarfIndex {
 public:
  /// `dwarf` must outlive the index.
  explicit DwarfIndex(Dwarf* dwarf);

  /// The calls that are active at `address`, innermost first. Empty if the address has no debug information.
  [[nodiscard]] std::vector<SourceFrame> frames_at(Dwarf_Addr address);

 private:
  using Dies = AddressRanges<Dwarf_Die>;

  [[nodiscard]] const Dies& functions_of(Dwarf_Die unit);
  void index_children(Dwarf_Die parent, const std::string& scope, int depth, std::vector<Dies::Range>& functions);
  [[nodiscard]] std::string name_of(Dwarf_Die function) const;

  Dies units_;
  std::map<const void*, Dies> functions_;  // By the unit's entry.
  std::deque<std::string> scope_names_;
  // For the entry of each function that has no mangled name: its namespaces and classes, such as "a::B::".
  std::unordered_map<const void*, const std::string*> scopes_;
};

}  // namespace weft::detail
