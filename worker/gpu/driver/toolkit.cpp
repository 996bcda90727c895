#include "worker/gpu/driver/toolkit.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#ifndef WEFT_CUDA_LIBRARY_FOLDER
#define WEFT_CUDA_LIBRARY_FOLDER ""
#endif

namespace weft::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr int newest_toolkit = 13;

std::vector<std::string> matches_of(const char* pattern) {
  glob_t found{};
  ::glob(pattern, 0, nullptr, &found);
  std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  ::globfree(&found);
  return paths;
}

/// An empty folder stands for the dynamic loader's own search.
std::vector<fs::path> usual_folders(const Environment& environment) {
  std::vector<fs::path> folders;
  if (*WEFT_CUDA_LIBRARY_FOLDER != '\0') folders.emplace_back(WEFT_CUDA_LIBRARY_FOLDER);
  folders.emplace_back();
  std::vector<std::string> toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"}) {
    if (const auto folder = environment_variable(environment, variable)) toolkits.push_back(*folder);
  }
  for (const char* pattern : {"/usr/local/cuda*", "/opt/cuda*"})
    std::ranges::copy(matches_of(pattern), std::back_inserter(toolkits));
  for (const fs::path toolkit : toolkits) folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  return folders;
}

}  // namespace

std::vector<std::string> toolkit_libraries(const std::string& name, const std::optional<std::string>& given,
                                           const Environment& environment) {
  std::vector<fs::path> folders;
  if (given) {
    if (std::error_code ignored; !fs::is_directory(*given, ignored)) return {*given};
    for (const char* inside : {"", "lib64", "lib"}) folders.push_back(fs::path{*given} / inside);
  } else {
    folders = usual_folders(environment);
  }
  std::vector<std::string> libraries;
  for (const fs::path& folder : folders) {
    for (int major = newest_toolkit; major >= oldest_toolkit; --major)
      libraries.push_back(folder / fmt::format("{}.so.{}", name, major));
  }
  return libraries;
}

void* load_library(const std::string& library) {
  // These libraries are never unloaded, since they leave destructors for thread-local data behind.
  if (void* const handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) return handle;
  const std::string reason = ::dlerror();
  if (::access(library.c_str(), F_OK) != 0) throw LibraryNotFound{reason};
  throw Error{reason};
}

}  // namespace weft::detail::gpu
