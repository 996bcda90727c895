#include "client/symbols/symbolizer.hpp"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <new>
#include <string_view>
#include <utility>

#include "client/symbols/address_ranges.hpp"
#include "client/symbols/dwarf_index.hpp"
#include "common/base/text.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail {
namespace {

using ElfPtr = std::unique_ptr<Elf, int (*)(Elf*)>;
using Symbols = AddressRanges<const char*>;

std::string_view build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  return {static_cast<const char*>(bytes), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

// Null unless the file is an ELF file with this build id, or with any if `build_id` is empty.
ElfPtr map_file(const FileDescriptor& file, std::string_view build_id) {
  ElfPtr elf{file ? elf_begin(file.get(), ELF_C_READ_MMAP_PRIVATE, nullptr) : nullptr, elf_end};
  const bool is_wanted = elf && elf_kind(elf.get()) == ELF_K_ELF && elf_cntl(elf.get(), ELF_C_FDREAD) == 0 &&
                         (build_id.empty() || build_id_of(elf.get()) == build_id);
  if (!is_wanted) elf.reset();
  return elf;
}

// libdw's own searches are not used: they ask the servers in DEBUGINFOD_URLS, and leave descriptors to the programs
// that tasks start.
int find_elf(Dwfl_Module*, void** data, const char*, Dwarf_Addr, char**, Elf** elf) {
  const Module& module = *static_cast<const Module*>(*data);
  if (module.start == ::getauxval(AT_SYSINFO_EHDR)) {
    // The kernel's vDSO has no file. Its section headers follow its segment, and are mapped too.
    auto* image = reinterpret_cast<char*>(module.start);  // NOLINT(performance-no-int-to-ptr)
    Elf64_Ehdr header{};
    std::memcpy(&header, image, sizeof header);
    *elf = elf_memory(image, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize);
  } else {
    *elf = map_file(FileDescriptor{::open(module.path.c_str(), O_RDONLY | O_CLOEXEC)}, module.build_id).release();
  }
  return -1;
}

// Looks in /usr/lib/debug by the build id, and then beside the module for the file that it names in `link`.
int find_debug_file(Dwfl_Module* handle, void** data, const char* name, Dwarf_Addr base, const char* file_name,
                    const char* link, GElf_Word checksum, char** found) {
  if (const int file = dwfl_build_id_find_debuginfo(handle, data, name, base, file_name, link, checksum, found);
      file >= 0) {
    ::fcntl(file, F_SETFD, FD_CLOEXEC);
    return file;
  }
  GElf_Addr bias = 0;
  const std::string_view build_id = build_id_of(dwfl_module_getelf(handle, &bias));
  if (link == nullptr || build_id.empty()) return -1;
  std::error_code ignored;
  const auto folder = std::filesystem::canonical(static_cast<const Module*>(*data)->path, ignored).parent_path();
  for (const std::filesystem::path& path : {folder / link, folder / ".debug" / link}) {
    FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (map_file(file, build_id)) return file.release();
  }
  return -1;
}

constexpr Dwfl_Callbacks callbacks{find_elf, find_debug_file, nullptr, nullptr};

Symbols read_symbols(Dwfl_Module* module) {
  std::vector<Symbols::Range> ranges;
  for (int i = 1, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* name = dwfl_module_getsym_info(module, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
      ranges.push_back({start, start + symbol.st_size, name});
  }
  // Of a function's aliases, such as `read` and `__libc_read`, the shortest is usually the one that users call.
  std::ranges::stable_sort(ranges, {}, [](const Symbols::Range& range) { return std::strlen(range.value); });
  return Symbols{std::move(ranges)};
}

// Drops the version of a symbol, and the suffix of a copy that the compiler made, as in "f.cold".
std::string readable(std::string_view symbol) {
  const std::string name{symbol.substr(0, symbol.find_first_of(".@", 1))};
  // A C function such as `f` would be demangled as a type.
  return name.starts_with("_Z") ? demangled(name) : name;
}

}  // namespace

struct Symbolizer::File {
  Module module;
  Dwfl_Module* handle = nullptr;
  std::optional<Symbols> symbols{};
  std::optional<DwarfIndex> index{};
};

Symbolizer::Symbolizer(std::vector<Module> modules) : session_{dwfl_begin(&callbacks), dwfl_end} {
  if (!session_) throw std::bad_alloc{};
  for (Module& module : modules) {
    Dwfl_Module* handle = dwfl_report_module(session(), module.name.c_str(), module.start, module.end);
    if (handle == nullptr) throw std::bad_alloc{};
    auto file = std::make_unique<File>(File{std::move(module), handle});
    void** data = nullptr;
    dwfl_module_info(handle, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *data = &file->module;
    const std::uintptr_t end = file->module.end;
    files_[end] = std::move(file);
  }
  dwfl_report_end(session(), nullptr, nullptr);
}

Symbolizer::~Symbolizer() = default;

Symbolizer::File* Symbolizer::file_at(std::uintptr_t address) const {
  const auto found = files_.upper_bound(address);
  return found != files_.end() && found->second->module.contains(address) ? found->second.get() : nullptr;
}

const Module* Symbolizer::module_at(std::uintptr_t address) const {
  const File* file = file_at(address);
  return file != nullptr ? &file->module : nullptr;
}

std::uintptr_t Symbolizer::file_address(std::uintptr_t address) {
  const File* file = file_at(address);
  if (file == nullptr) return address;
  GElf_Addr bias = file->module.start;
  dwfl_module_getelf(file->handle, &bias);
  return address - bias;
}

std::optional<Symbolizer::Symbol> Symbolizer::symbol_at(std::uintptr_t address) {
  File* file = file_at(address);
  if (file == nullptr) return std::nullopt;
  if (!file->symbols) file->symbols = read_symbols(file->handle);
  const Symbols::Range* found = file->symbols->find(address);
  return found != nullptr ? std::optional{Symbol{found->value, found->start}} : std::nullopt;
}

std::string Symbolizer::function_at(std::uintptr_t address) {
  const std::optional<Symbol> symbol = symbol_at(address);
  return symbol ? readable(symbol->name) : "";
}

std::vector<SourceFrame> Symbolizer::frames_at(std::uintptr_t address) {
  std::vector<SourceFrame> frames;
  File* file = file_at(address);
  Dwarf_Addr bias = 0;
  if (Dwarf* dwarf =
          file != nullptr && !is_system_library(file->module) ? dwfl_module_getdwarf(file->handle, &bias) : nullptr) {
    if (!file->index) file->index.emplace(dwarf);
    frames = file->index->frames_at(address - bias);
  }
  if (frames.empty()) frames.emplace_back();
  // The symbol has the parameters and the whole scope, which the debug information may lack.
  if (std::string name = function_at(address); !name.empty()) frames.back().function = std::move(name);
  return frames;
}

bool is_system_library(const Module& module) {
  constexpr std::array prefixes{"libc.", "libc-2", "libm.", "libm-2", "libpthread", "libstdc++", "libgcc_s", "ld-"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return module.name.starts_with(prefix); });
}

}  // namespace weft::detail
