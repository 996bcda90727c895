#include "worker/gpu/compiler/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "worker/gpu/driver/toolkit.hpp"

namespace weft::detail::gpu {
namespace {

constexpr int success = 0;

}  // namespace

template <class... Args>
int Nvrtc::call(const char* symbol, Args... args) const {
  const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_.get(), symbol));
  if (function == nullptr) throw Error{fmt::format("{} is not NVRTC 12 or later: it has no {}", path_, symbol)};
  return function(args...);
}

Nvrtc::Nvrtc(const std::string& library) : path_{library} {
  void* const handle = load_library(library);
  library_ = {handle, ::dlclose};
  if (call("nvrtcVersion", &major_, &minor_) != success) throw Error{fmt::format("{} is only a link-time stub", path_)};
  if (Dl_info info{}; ::dladdr(::dlsym(handle, "nvrtcVersion"), &info) != 0) path_ = info.dli_fname;
  if (major_ < oldest_toolkit) throw Error{fmt::format("{} is older than CUDA {}", description(), oldest_toolkit)};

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
  return toolkit_libraries("libnvrtc", environment_variable(environment, "WEFT_NVRTC"), environment);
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
