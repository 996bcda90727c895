#pragma once

#include <cstdint>
#include <string>

namespace weft::detail {

/// A program or a library, as a process has loaded it.
struct Module {
  std::string name;  ///< The file's name without its folder. Empty for the program.
  std::string path;
  std::uintptr_t base = 0;   ///< What the loader has added to the addresses in the file.
  std::uintptr_t start = 0;  ///< The first address at which the file is mapped.
  std::uintptr_t end = 0;
  std::string build_id{};  ///< The GNU build id, if the linker wrote one.

  [[nodiscard]] bool contains(std::uintptr_t address) const { return start <= address && address < end; }
  bool operator==(const Module&) const = default;
};

}  // namespace weft::detail
