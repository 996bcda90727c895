#include "tests/support/fake_gpus/host_module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "tests/support/fake_gpus/thread_block.hpp"

namespace fake {
namespace {

constexpr std::size_t max_parameter_bytes = 4096;

/// Returns the address range of the library that contains `symbol`. The range holds the kernels' constants, and the
/// static variables that serve as shared memory.
std::span<const char> memory_of_library(const void* symbol) {
  Dl_info info{};
  ::dladdr(symbol, &info);
  const auto* const base = static_cast<const char*>(info.dli_fbase);
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(base);
  std::size_t end = 0;
  for (const ElfW(Phdr) & segment :
       std::span{reinterpret_cast<const ElfW(Phdr)*>(base + header.e_phoff), header.e_phnum})
    end = std::max<std::size_t>(end, segment.p_vaddr + segment.p_memsz);
  return {base, end};
}

}  // namespace

HostModule::HostModule(std::string_view shared_library) : file_{::memfd_create("kernels", MFD_CLOEXEC)} {
  const bool written = ::write(file_, shared_library.data(), shared_library.size()) == std::ssize(shared_library);
  library_ = written ? ::dlopen(("/proc/self/fd/" + std::to_string(file_)).c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library_ != nullptr) return;
  std::fprintf(stderr, "with-fake-gpus: a kernel cannot be loaded: %s\n", ::dlerror());
  std::abort();
}

HostModule::~HostModule() {
  ::dlclose(library_);
  ::close(file_);
}

bool HostModule::has(const std::string& kernel) const { return ::dlsym(library_, kernel.c_str()) != nullptr; }

Work HostModule::bind(const std::string& kernel, std::uint64_t blocks, unsigned block_threads,
                      const void* parameter) const {
  void* const entry = ::dlsym(library_, (kernel + "_on_host").c_str());
  const std::size_t bytes = *static_cast<const std::size_t*>(::dlsym(library_, (kernel + "_parameter_bytes").c_str()));
  return [=, copy = std::string{static_cast<const char*>(parameter), bytes}] {
    if (bytes > max_parameter_bytes) return CUDA_ERROR_LAUNCH_FAILED;
    const auto thread = [&] { reinterpret_cast<void (*)(const void*)>(entry)(copy.data()); };
    return run_grid(blocks, block_threads, thread, memory_of_library(entry)) ? CUDA_SUCCESS
                                                                             : CUDA_ERROR_ILLEGAL_ADDRESS;
  };
}

}  // namespace fake
