#include "client/functions/modules.hpp"

#include <link.h>

#include <cstring>
#include <fstream>
#include <span>
#include <string_view>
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

Module describe(const dl_phdr_info& info) {
  const std::string path = info.dlpi_name;
  Module module{path.substr(path.rfind('/') + 1), path.empty() ? "/proc/self/exe" : path, info.dlpi_addr};
  for (const ElfW(Phdr) & segment : std::span{info.dlpi_phdr, info.dlpi_phnum}) {
    const std::uintptr_t address = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      if (module.end == 0) module.start = info.dlpi_addr + (segment.p_vaddr & -segment.p_align);
      module.end = address + segment.p_memsz;
    } else if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      const auto* notes = reinterpret_cast<const char*>(address);  // NOLINT(performance-no-int-to-ptr)
      module.build_id = find_build_id({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
    }
  }
  return module;
}

// Calls `visit` with each module, the program first, until it returns true.
template <class Visit>
void visit_modules(Visit visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) { return (*static_cast<Visit*>(data))(describe(*info)) ? 1 : 0; },
      &visit);
}

}  // namespace

std::vector<Module> loaded_modules() {
  std::vector<Module> modules;
  visit_modules([&](Module module) {
    modules.push_back(std::move(module));
    return false;
  });
  return modules;
}

Module module_of(const void* code) {
  Module found;
  visit_modules([&](Module module) {
    if (code != nullptr && !module.contains(reinterpret_cast<std::uintptr_t>(code))) return false;
    found = std::move(module);
    return true;
  });
  return found;
}

Module main_module() { return module_of(nullptr); }

std::string build_of(const Module& module) {
  if (!module.build_id.empty()) return module.build_id;
  std::ifstream file{module.path, std::ios::binary};
  std::vector<char> piece(std::size_t{1} << 20);
  std::uint64_t hash = 0;
  while (file.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() > 0) {
    hash = hash_bytes({piece.data(), static_cast<std::size_t>(file.gcount())}, hash);
  }
  return std::to_string(hash);
}

}  // namespace weft::detail
