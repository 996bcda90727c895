#include "worker/supervisor/sanitizer_runtime.hpp"

#include <dlfcn.h>

#include <csignal>

// The references are weak, so they are null in a program without a sanitizer. They also make the linker export these
// functions from a program that has its sanitizer's runtime linked in statically.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_set_death_callback(void (*)());
[[gnu::weak, gnu::visibility("default")]] const char* __sanitizer_get_report_path();
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weft::detail::supervisor {
namespace {

template <class Function>
const void* module_with(Function* function) {
  Dl_info info{};
  return ::dladdr(reinterpret_cast<void*>(function), &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

void call_when_sanitizer_exits(void (*callback)()) {
  if (__sanitizer_set_death_callback == nullptr) return;
  __sanitizer_set_death_callback(callback);
  // With GCC, UBSan is a library of its own, whose copy of the function is hidden behind ASan's or TSan's.
  if (void* ubsan = ::dlopen("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    if (void* function = ::dlsym(ubsan, "__sanitizer_set_death_callback"))
      reinterpret_cast<decltype(&__sanitizer_set_death_callback)>(function)(callback);
  }
}

bool sanitizer_handles(int signal) {
  struct sigaction action {};
  return __sanitizer_set_death_callback != nullptr && ::sigaction(signal, nullptr, &action) == 0 &&
         module_with(action.sa_sigaction) == module_with(__sanitizer_set_death_callback);
}

std::string_view sanitizer_log_path() {
  const char* path = __sanitizer_get_report_path != nullptr ? __sanitizer_get_report_path() : nullptr;
  return path != nullptr ? path : "";
}

}  // namespace weft::detail::supervisor
