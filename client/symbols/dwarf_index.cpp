#include "client/symbols/dwarf_index.hpp"

#include <dwarf.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

// Limits what a damaged file can do to the stack.
constexpr int max_nesting = 100;

void add_ranges(Dwarf_Die die, std::vector<AddressRanges<Dwarf_Die>::Range>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    // The linker gives the address zero to code that it has discarded.
    if (start != 0 && start < end) ranges.push_back({start, end, die});
  }
}

template <class Visit>
void visit_children(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

// The block or the inlined call, directly inside `scope`, that has the address.
std::optional<Dwarf_Die> inner_scope(Dwarf_Die scope, Dwarf_Addr address) {
  std::optional<Dwarf_Die> found;
  visit_children(scope, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (!found && (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) > 0)
      found = child;
  });
  return found;
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

const char* mangled_name(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return name != nullptr ? name
                         : dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_MIPS_linkage_name, &attribute));
}

// A call or a definition refers to the entry that declares the function, which is the one inside its scope.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < max_nesting; ++step) {
    Dwarf_Attribute link;
    const bool refers = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
    if (!refers || dwarf_formref_die(&link, &die) == nullptr) break;
  }
  return die;
}

SourceFrame place(const char* file, int line) { return {{}, file != nullptr ? file : "", line}; }

SourceFrame place_of_call(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return place(dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr),
               static_cast<int>(number_of(call, DW_AT_call_line)));
}

SourceFrame place_of_address(Dwarf_Die& unit, Dwarf_Addr address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  return dwarf_lineno(row, &line) == 0 ? place(dwarf_linesrc(row, nullptr, nullptr), line) : SourceFrame{};
}

}  // namespace

// The units' own ranges are read, since Clang writes no table of them.
DwarfIndex::DwarfIndex(Dwarf* dwarf) {
  std::vector<Dies::Range> ranges;
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
    add_ranges(die, ranges);
  units_ = Dies{std::move(ranges)};
}

std::vector<SourceFrame> DwarfIndex::frames_at(Dwarf_Addr address) {
  const Dies::Range* found = units_.find(address);
  if (found == nullptr) return {};
  Dwarf_Die unit = found->value;

  std::vector<SourceFrame> frames;
  std::string function;
  if (const Dies::Range* outermost = functions_of(unit).find(address)) {
    function = name_of(outermost->value);
    for (auto scope = inner_scope(outermost->value, address); scope; scope = inner_scope(*scope, address)) {
      if (dwarf_tag(&*scope) != DW_TAG_inlined_subroutine) continue;
      frames.push_back(place_of_call(unit, *scope));
      frames.back().function = std::exchange(function, name_of(*scope));
    }
  }
  frames.push_back(place_of_address(unit, address));
  frames.back().function = function;
  std::ranges::reverse(frames);
  return frames;
}

const DwarfIndex::Dies& DwarfIndex::functions_of(Dwarf_Die unit) {
  const auto [entry, is_new] = functions_.try_emplace(unit.addr);
  if (is_new) {
    std::vector<Dies::Range> ranges;
    index_children(unit, scope_names_.emplace_back(), 0, ranges);
    entry->second = Dies{std::move(ranges)};
  }
  return entry->second;
}

void DwarfIndex::index_children(Dwarf_Die parent, const std::string& scope, int depth,
                                std::vector<Dies::Range>& functions) {
  if (depth == max_nesting) return;
  visit_children(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) {
      add_ranges(child, functions);
      if (!scope.empty() && mangled_name(child) == nullptr) scopes_[child.addr] = &scope;
    }
    if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
      index_children(child, scope, depth + 1, functions);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type) {
      const char* name = dwarf_diename(&child);
      index_children(child, name != nullptr ? scope_names_.emplace_back(scope + name + "::") : scope, depth + 1,
                     functions);
    }
  });
}

// GCC gives no mangled name to a function with internal linkage, which includes every template over a lambda.
std::string DwarfIndex::name_of(Dwarf_Die function) const {
  if (const char* mangled = mangled_name(function)) return demangled(mangled);
  const char* name = dwarf_diename(&function);
  if (name == nullptr) return {};
  const auto scope = scopes_.find(declaration_of(function).addr);
  return scope != scopes_.end() ? *scope->second + name : name;
}

}  // namespace weft::detail
