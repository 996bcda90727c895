#include "client/functions/symbols.hpp"

#include <link.h>

#include <fstream>
#include <vector>

#include "client/functions/modules.hpp"
#include "common/base/text.hpp"

namespace weft::detail {
namespace {

template <class T>
std::vector<T> read_array(std::ifstream& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  if (!file) items.clear();
  return items;
}

// dladdr knows only exported symbols, and a program exports few.
std::string symbol_at(const std::string& path, std::uintptr_t offset) {
  std::ifstream file{path, std::ios::binary};
  const auto header = read_array<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty()) return {};
  const auto sections = read_array<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum);
  for (const auto& table : sections) {
    if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) || table.sh_link >= sections.size()) continue;
    for (const auto& symbol : read_array<ElfW(Sym)>(file, table.sh_offset, table.sh_size / sizeof(ElfW(Sym)))) {
      if (symbol.st_value != offset || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      std::string name;
      file.seekg(static_cast<std::streamoff>(sections[table.sh_link].sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name;
    }
  }
  return {};
}

void erase_all(std::string& text, std::string_view part) {
  for (std::size_t at = text.find(part); at != text.npos; at = text.find(part, at)) text.erase(at, part.size());
}

// "long math::twice<long>(long) const" becomes "math::twice<long>".
std::string without_types(std::string declaration) {
  erase_all(declaration, "(anonymous namespace)::");
  erase_all(declaration, "[abi:cxx11]");
  std::size_t end = declaration.rfind(')');
  if (end == declaration.npos) return declaration;
  for (int depth = 1; depth > 0 && end > 0;) {
    --end;
    depth += (declaration[end] == ')' ? 1 : 0) - (declaration[end] == '(' ? 1 : 0);
  }
  // Only the symbol of a template's instance has the type of the result.
  std::size_t start = declaration[end - 1] == '>' ? end : 0;
  for (int depth = 0; start > 0 && (depth > 0 || declaration[start - 1] != ' '); --start)
    depth += (declaration[start - 1] == '>' ? 1 : 0) - (declaration[start - 1] == '<' ? 1 : 0);
  return declaration.substr(start, end - start);
}

}  // namespace

std::string function_name_at(std::uintptr_t address) {
  const Module module = module_of(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  const std::string symbol = symbol_at(module.path, address - module.base);
  return symbol.starts_with("_Z") ? without_types(demangled(symbol)) : symbol;
}

}  // namespace weft::detail
