#include "worker/gpu/driver/module.hpp"

#include "common/base/check.hpp"

namespace weft::detail::gpu {

Module::Module(const void* image) { check(driver().load_module(&handle_, image), "loading a kernel"); }

Module::~Module() {
  driver().synchronize_context();
  driver().unload_module(handle_);
}

Kernel Module::kernel(const char* name) const {
  Kernel kernel = nullptr;
  check(driver().find_kernel(&kernel, handle_, name), "finding a kernel");
  return kernel;
}

void launch(Kernel kernel, std::int64_t blocks, unsigned block_threads, Stream stream, const void* parameter) {
  WEFT_CHECK(blocks <= INT32_MAX);
  void* parameters = const_cast<void*>(parameter);
  check(driver().launch(kernel, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1, 0, stream, &parameters,
                        nullptr),
        "launching a kernel");
}

}  // namespace weft::detail::gpu
