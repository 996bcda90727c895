#include "worker/gpu/compiler/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/text.hpp"

#ifndef WEFT_CUDA_LIBRARY_FOLDER
#define WEFT_CUDA_LIBRARY_FOLDER ""
#endif

namespace weft::detail::gpu {
namespace {

constexpr int success = 0;
constexpr int oldest_major = 12;
constexpr int newest_major = 13;

/// The library is not there at all, which is normal for most of the places that are tried.
class LibraryNotFound : public Error {
 public:
  using Error::Error;
};

std::vector<std::string> matches_of(const char* pattern) {
  glob_t found{};
  ::glob(pattern, 0, nullptr, &found);
  std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  ::globfree(&found);
  return paths;
}

/// Appends the possible paths of NVRTC in `folder`, newest version first. An empty folder stands for the dynamic
/// loader's own search.
void add_libraries_in(const std::filesystem::path& folder, std::vector<std::string>& libraries) {
  for (int major = newest_major; major >= oldest_major; --major)
    libraries.push_back(folder / fmt::format("libnvrtc.so.{}", major));
}

}  // namespace

template <class... Args>
int Nvrtc::call(const char* symbol, Args... args) const {
  const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_.get(), symbol));
  if (function == nullptr) throw Error{fmt::format("{} is not NVRTC 12 or later: it has no {}", path_, symbol)};
  return function(args...);
}

Nvrtc::Nvrtc(const std::string& library) : path_{library} {
  // NVRTC is never unloaded, since it leaves destructors for thread-local data behind.
  void* const handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    const std::string reason = ::dlerror();
    if (::access(library.c_str(), F_OK) != 0) throw LibraryNotFound{reason};
    throw Error{reason};
  }
  library_ = {handle, ::dlclose};
  if (call("nvrtcVersion", &major_, &minor_) != success) throw Error{fmt::format("{} is only a link-time stub", path_)};
  if (Dl_info info{}; ::dladdr(::dlsym(handle, "nvrtcVersion"), &info) != 0) path_ = info.dli_fname;
  if (major_ < oldest_major) throw Error{fmt::format("{} is older than CUDA {}", description(), oldest_major)};

  // NVRTC loads its builtins library by name, which fails in a folder that the loader does not search. So load that
  // library here, by its path.
  const std::filesystem::path folder = std::filesystem::path{path_}.parent_path();
  ::dlopen((folder / fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_)).c_str(), RTLD_NOW | RTLD_LOCAL);

  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  architectures_.resize(count);
  call("nvrtcGetSupportedArchs", architectures_.data());
  std::ranges::sort(architectures_);
}

std::vector<std::string> Nvrtc::search_path(const Environment& environment) {
  std::vector<std::string> libraries;
  if (const std::optional<std::string> given = environment_variable(environment, "WEFT_NVRTC")) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(*given, ignored)) return {*given};
    for (const char* inside : {"", "lib64", "lib"}) add_libraries_in(std::filesystem::path{*given} / inside, libraries);
    return libraries;
  }
  if (*WEFT_CUDA_LIBRARY_FOLDER != '\0') add_libraries_in(WEFT_CUDA_LIBRARY_FOLDER, libraries);
  add_libraries_in({}, libraries);
  std::vector<std::string> toolkits;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"}) {
    if (const auto folder = environment_variable(environment, variable)) toolkits.push_back(*folder);
  }
  for (const char* pattern : {"/usr/local/cuda*", "/opt/cuda*"})
    std::ranges::copy(matches_of(pattern), std::back_inserter(toolkits));
  for (const std::filesystem::path toolkit : toolkits) {
    add_libraries_in(toolkit / "lib64", libraries);
    add_libraries_in(toolkit / "lib", libraries);
  }
  return libraries;
}

Nvrtc Nvrtc::find(const std::vector<std::string>& libraries, int architecture, int driver_version) {
  std::vector<std::string> faults;
  for (const std::string& library : libraries) {
    std::string fault;
    try {
      Nvrtc nvrtc{library};
      // A cubin runs on every driver of its toolkit's major version, and on later ones.
      if (nvrtc.major_ > driver_version / 1000)
        fault = fmt::format("{} is newer than the driver, which supports CUDA {}", nvrtc.description(),
                            driver_version / 1000);
      else if (nvrtc.target_for(architecture) == 0)
        fault = fmt::format("{} does not support this GPU, which is sm_{}", nvrtc.description(), architecture);
      // The trial compilation throws if the installation is incomplete.
      else if (!nvrtc.compile("__global__ void trial() {}", {}, architecture).cubin.empty())
        return nvrtc;
    } catch (const LibraryNotFound& error) {
      if (libraries.size() > 1) continue;
      fault = error.what();
    } catch (const Error& error) {
      fault = error.what();
    }
    if (std::ranges::count(faults, fault) == 0) faults.push_back(fault);
  }
  throw Error{faults.empty() ? "NVRTC (libnvrtc.so.12 or libnvrtc.so.13) was not found" : joined(faults, "; ")};
}

std::string Nvrtc::description() const { return fmt::format("NVRTC {}.{} ({})", major_, minor_, path_); }

std::string Nvrtc::fingerprint() const {
  struct stat file {};
  ::stat(path_.c_str(), &file);
  return fmt::format("{} {} {} {}", description(), file.st_size, file.st_mtime, joined(options_for(0), " "));
}

// A GPU runs the cubins of its own generation, up to its own minor version.
int Nvrtc::target_for(int architecture) const {
  const auto newer = std::ranges::upper_bound(architectures_, architecture);
  return newer != architectures_.begin() && newer[-1] / 10 == architecture / 10 ? newer[-1] : 0;
}

std::vector<std::string> Nvrtc::options_for(int architecture) const {
  std::vector<std::string> options{
      fmt::format("--gpu-architecture=sm_{}", target_for(architecture)), "--std=c++17",
      "--device-as-default-execution-space", "--ptxas-options=-v",
      "--fmad=false",  // Without contraction, arithmetic gives the host's results.
      // The stack limit applies to the whole process, and programs that tasks start inherit it.
      "--modify-stack-limit=false"};
  // Newer versions would keep a cache of their own in the home folder, which on a cluster is slow and shared.
  if (std::pair{major_, minor_} >= std::pair{12, 9}) options.emplace_back("--no-cache");
  return options;
}

Nvrtc::Output Nvrtc::compile(const std::string& source, std::span<const SourceHeader> headers, int architecture) const {
  std::vector<const char*> names(headers.size()), texts(headers.size());
  std::ranges::transform(headers, names.begin(), &SourceHeader::name);
  std::ranges::transform(headers, texts.begin(), &SourceHeader::text);
  void* program = nullptr;
  int status = call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", static_cast<int>(headers.size()),
                    texts.data(), names.data());
  if (status != success) throw Error{fmt::format("{} gave error {} before compiling", description(), status)};
  const auto destroy = [this](void* made) { call("nvrtcDestroyProgram", &made); };
  const std::unique_ptr<void, decltype(destroy)> owner{program, destroy};

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> option_pointers(options.size());
  std::ranges::transform(options, option_pointers.begin(), &std::string::c_str);
  status = call("nvrtcCompileProgram", program, static_cast<int>(option_pointers.size()), option_pointers.data());

  const auto fetch = [&](const char* size_symbol, const char* symbol) {
    std::size_t size = 0;
    call(size_symbol, program, &size);
    std::string bytes(size, '\0');
    call(symbol, program, bytes.data());
    return bytes;
  };
  std::string log = fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  std::erase(log, '\0');
  if (status != success)
    throw Error{fmt::format("{} gave error {}: {}", description(), status, shortened(trimmed(log), 2000))};
  return {fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN"), std::move(log)};
}

}  // namespace weft::detail::gpu
