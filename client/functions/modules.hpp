#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// The program and the libraries that are loaded in this process.
namespace weft::detail {

struct Module {
  std::string name;  ///< The file's name without its folder. Empty for the program.
  std::string path;
  std::uintptr_t base = 0;
  std::string_view build_id;  ///< The GNU build id, if the linker wrote one.
};

[[nodiscard]] Module main_module();
[[nodiscard]] Module module_of(const void* code);

/// The module's build id, or else a hash of its file.
[[nodiscard]] std::string build_of(const Module& module);

}  // namespace weft::detail
