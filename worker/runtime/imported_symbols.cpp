#include "worker/runtime/imported_symbols.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <span>

namespace weft::detail::worker {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr)
bool module_imports(const dl_phdr_info& module, std::string_view prefix) {
  std::array<Elf64_Xword, DT_NUM> values{};
  for (const Elf64_Phdr& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag > 0 && entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
    }
  }
  // The loader makes these addresses absolute, except where the table is read-only.
  const auto address = [&](int tag) { return values[tag] + (values[tag] < module.dlpi_addr ? module.dlpi_addr : 0); };
  const auto is_wanted = [&](const Elf64_Rela& relocation) {
    const Elf64_Sym& symbol = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB))[ELF64_R_SYM(relocation.r_info)];
    return symbol.st_shndx == SHN_UNDEF &&
           std::string_view{reinterpret_cast<const char*>(address(DT_STRTAB)) + symbol.st_name}.starts_with(prefix);
  };
  const auto has_wanted = [&](int table, int size) {
    return std::ranges::any_of(
        std::span{reinterpret_cast<const Elf64_Rela*>(address(table)), values[size] / sizeof(Elf64_Rela)}, is_wanted);
  };
  return has_wanted(DT_JMPREL, DT_PLTRELSZ) || has_wanted(DT_RELA, DT_RELASZ);
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

bool imports_symbol(std::string_view prefix) {
  const auto visit = [](dl_phdr_info* module, std::size_t, void* wanted) -> int {
    return module_imports(*module, *static_cast<std::string_view*>(wanted));
  };
  return ::dl_iterate_phdr(visit, &prefix) != 0;
}

}  // namespace weft::detail::worker
