#pragma once

#include <string>
#include <vector>

#include "client/symbols/module.hpp"

/// The program and the libraries that are loaded in this process.
namespace weft::detail {

/// The program is the first.
[[nodiscard]] std::vector<Module> loaded_modules();
[[nodiscard]] Module main_module();
[[nodiscard]] Module module_of(const void* code);

/// The module's build id, or else a hash of its file.
[[nodiscard]] std::string build_of(const Module& module);

}  // namespace weft::detail
