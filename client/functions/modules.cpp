#include "client/functions/modules.hpp"

#include <link.h>

#include <cstring>
#include <fstream>
#include <span>
#include <vector>

#include "common/base/hash.hpp"

namespace weft::detail {
namespace {

std::string_view find_build_id(std::string_view notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    ElfW(Nhdr) note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = aligned(sizeof note + note.n_namesz);
    const std::size_t end = aligned(start + note.n_descsz);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, 3) == "GNU")
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(end);
  }
  return {};
}

struct Search {
  std::uintptr_t address;  // Zero for the first module, which is the program.
  Module found;
};

int visit(dl_phdr_info* info, std::size_t, void* data) {
  Search& search = *static_cast<Search*>(data);
  const std::span segments{info->dlpi_phdr, info->dlpi_phnum};
  bool inside = search.address == 0;
  for (const ElfW(Phdr) & segment : segments) {
    inside |= segment.p_type == PT_LOAD && search.address - info->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  }
  if (!inside) return 0;

  const std::string path = info->dlpi_name;
  search.found = {path.substr(path.rfind('/') + 1), path.empty() ? "/proc/self/exe" : path, info->dlpi_addr, {}};
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE || !search.found.build_id.empty()) continue;
    const auto* notes =
        reinterpret_cast<const char*>(info->dlpi_addr + segment.p_vaddr);  // NOLINT(performance-no-int-to-ptr)
    search.found.build_id = find_build_id({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

Module module_of(const void* code) {
  Search search{reinterpret_cast<std::uintptr_t>(code), {}};
  ::dl_iterate_phdr(visit, &search);
  return search.found;
}

Module main_module() { return module_of(nullptr); }

std::string build_of(const Module& module) {
  if (!module.build_id.empty()) return std::string{module.build_id};
  std::ifstream file{module.path, std::ios::binary};
  std::vector<char> piece(std::size_t{1} << 20);
  std::uint64_t hash = 0;
  while (file.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() > 0) {
    hash = hash_bytes({piece.data(), static_cast<std::size_t>(file.gcount())}, hash);
  }
  return std::to_string(hash);
}

}  // namespace weft::detail
