#ifdef WEFT_UCX_FOLDER

#include "transfer/ucx/library.hpp"

#include <dlfcn.h>
#include <ucs/debug/log_def.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/base/text.hpp"
#include "transfer/ucx/default_variables.hpp"

namespace weft::detail::transfer {
namespace {

// Restores the signal handlers when it is destroyed. Loading UCX replaces the handlers that record a worker's crash.
class SignalHandlerGuard {
 public:
  SignalHandlerGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], nullptr, &actions_[i]);
    ::sigaltstack(nullptr, &stack_);
  }
  SignalHandlerGuard(const SignalHandlerGuard&) = delete;
  SignalHandlerGuard& operator=(const SignalHandlerGuard&) = delete;
  ~SignalHandlerGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &actions_[i], nullptr);
    ::sigaltstack(&stack_, nullptr);
  }

 private:
  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGHUP};
  std::array<struct sigaction, signals.size()> actions_{};
  stack_t stack_{};
};

struct LoggedError {
  std::mutex mutex;
  std::string text;
};

LoggedError& last_logged_error() { return never_destroyed<LoggedError>(); }

// Sends UCX's messages to weft's log. UCX would write them to standard output, which belongs to the user.
ucs_log_func_rc_t relay_log(const char*, unsigned, const char*, ucs_log_level_t level,
                            const ucs_log_component_config_t*, const char* format, va_list arguments) {
  static const bool asked_for = std::getenv("UCX_LOG_LEVEL") != nullptr;
  std::array<char, 1024> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  const std::string message = without_unused_defaults(text.data());
  if (!message.empty()) log::write(asked_for ? log::Level::warning : log::Level::debug, "UCX: " + message);
  if (level <= UCS_LOG_LEVEL_ERROR) {
    const std::lock_guard lock{last_logged_error().mutex};
    last_logged_error().text = message;
  }
  return UCS_LOG_FUNC_RC_STOP;
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) throw Error{fmt::format("this UCX is too old, since it lacks {}. Use 1.13 or later", name)};
}

UcxLibrary load() {
  const SignalHandlerGuard guard;
  void* library = ::dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = ::dlopen(WEFT_UCX_FOLDER "/libucp.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error{fmt::format("UCX cannot be loaded ({}). Load its module, or add its folder to LD_LIBRARY_PATH",
                            ::dlerror())};  // NOLINT(concurrency-mt-unsafe)
  }
  UcxLibrary ucx;
#define WEFT_UCX_FIND(name) find(library, #name, ucx.name);
  WEFT_UCX_FUNCTIONS(WEFT_UCX_FIND)
#undef WEFT_UCX_FIND
  decltype(&::ucs_log_push_handler) push_handler = nullptr;
  find(library, "ucs_log_push_handler", push_handler);
  push_handler(relay_log);
  return ucx;
}

void check(ucs_status_t status) {
  if (status != UCS_OK) throw Error{"UCX does not start: " + UcxLibrary::get().explain(status)};
}

// Lists the context's resources. UCP reports them only as text, in lines such as "# resource 0 : md 0 dev 0 flags --
// tcp/lo".
std::vector<Ucx::Resource> resources_of(ucp_context_h context) {
  std::string text(std::size_t{256} << 10, '\0');
  FILE* stream = ::fmemopen(text.data(), text.size() - 1, "w");
  if (stream == nullptr) return {};
  UcxLibrary::get().ucp_context_print_info(context, stream);
  std::fclose(stream);
  std::vector<Ucx::Resource> resources;
  for (const std::string& line : split(text.c_str(), '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    const std::size_t slash = words.back().find('/');
    if (words.size() > 2 && words[1] == "resource" && slash != std::string::npos)
      resources.push_back({words.back().substr(0, slash), words.back().substr(slash + 1)});
  }
  return resources;
}

}  // namespace

const UcxLibrary& UcxLibrary::get() {
  static const UcxLibrary library = load();
  return library;
}

std::string UcxLibrary::explain(ucs_status_t status) const {
  const std::lock_guard lock{last_logged_error().mutex};
  const std::string logged = std::exchange(last_logged_error().text, {});
  return ucs_status_string(status) + (logged.empty() ? "" : " (" + logged + ")");
}

UcxWorker::UcxWorker()
    : context_{nullptr, UcxLibrary::get().ucp_cleanup}, worker_{nullptr, UcxLibrary::get().ucp_worker_destroy} {
  const UcxLibrary& ucx = UcxLibrary::get();
  const DefaultVariables variables;
  ucp_config_t* config = nullptr;
  check(ucx.ucp_config_read(nullptr, nullptr, &config));
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> config_owner{config, ucx.ucp_config_release};

  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  // Ask for the library's own version: it may be older than the headers, and still have every function that weft calls.
  ucx.ucp_get_version(&major, &minor, &release);
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucx.ucp_init_version(major, minor, &params, config, &context));
  context_.reset(context);
  resources = resources_of(context);

  ucp_worker_params_t worker_params{};
  worker_params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  worker_params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucx.ucp_worker_create(context, &worker_params, &worker));
  worker_.reset(worker);
  check(ucx.ucp_worker_get_efd(worker, &events));

  ucp_address_t* own = nullptr;
  std::size_t length = 0;
  check(ucx.ucp_worker_get_address(worker, &own, &length));
  address.assign(reinterpret_cast<const char*>(own), length);
  ucx.ucp_worker_release_address(worker, own);
}

}  // namespace weft::detail::transfer

#endif
