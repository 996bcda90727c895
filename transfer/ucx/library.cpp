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
#include "common/base/text.hpp"

namespace weft::detail {
namespace {

// Users' own UCX_ variables take precedence.
constexpr std::pair<const char*, const char*> defaults[]{
    {"TLS", "ib,sm,self"},       // UCX's own TCP would listen on a port that does not ask for the token.
    {"MM_ERROR_HANDLING", "y"},  // Otherwise shared memory is passed over, since it would not report a peer's death.
    {"TCP_PUT_ENABLE", "n"},     // With it, whoever connects may write to any address.
    {"TCP_CONN_NB", "y"},        // One unreachable peer must not hold up the others.
    {"CMA_MEMORY_INVALIDATE", "y"},  // Allows cross-memory attach. What it reads counts only on the sender's word.
};

// Loading UCX installs its handlers, in the place of those that record a worker's crash.
class KeptSignals {
 public:
  KeptSignals() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], nullptr, &actions_[i]);
    ::sigaltstack(nullptr, &stack_);
  }
  KeptSignals(const KeptSignals&) = delete;
  KeptSignals& operator=(const KeptSignals&) = delete;
  ~KeptSignals() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &actions_[i], nullptr);
    ::sigaltstack(&stack_, nullptr);
  }

 private:
  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGHUP};
  std::array<struct sigaction, signals.size()> actions_{};
  stack_t stack_{};
};

struct Complaint {
  std::mutex mutex;
  std::string text;
};

Complaint& last_complaint() {
  static auto* const instance = new Complaint;
  return *instance;
}

// UCX would write to standard output, which is the user's.
ucs_log_func_rc_t relay_log(const char*, unsigned, const char*, ucs_log_level_t level,
                            const ucs_log_component_config_t*, const char* format, va_list arguments) {
  static const bool asked_for = std::getenv("UCX_LOG_LEVEL") != nullptr;
  std::array<char, 512> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  log::write(asked_for ? log::Level::warning : log::Level::debug, std::string{"UCX: "} + text.data());
  if (level <= UCS_LOG_LEVEL_ERROR) {
    const std::lock_guard lock{last_complaint().mutex};
    last_complaint().text = text.data();
  }
  return UCS_LOG_FUNC_RC_STOP;
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) throw Error{fmt::format("this UCX is too old, since it lacks {}. Use 1.13 or later", name)};
}

UcxLibrary load() {
  const KeptSignals kept;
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

// Older releases ignore a transport's setting that is given through ucp_config_modify.
class DefaultVariables {
 public:
  DefaultVariables() {
    for (const auto& [setting, value] : defaults) {
      std::string name = std::string{"UCX_"} + setting;
      if (std::getenv(name.c_str()) == nullptr && ::setenv(name.c_str(), value, 0) == 0) set_.push_back(name);
    }
  }
  DefaultVariables(const DefaultVariables&) = delete;
  DefaultVariables& operator=(const DefaultVariables&) = delete;
  ~DefaultVariables() {
    for (const std::string& name : set_) ::unsetenv(name.c_str());  // Programs that tasks start may use UCX too.
  }

 private:
  std::vector<std::string> set_;
};

// UCP tells its resources only as text, in lines such as "# resource 0 : md 0 dev 0 flags -- tcp/lo".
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
  const std::lock_guard lock{last_complaint().mutex};
  const std::string complaint = std::exchange(last_complaint().text, {});
  return ucs_status_string(status) + (complaint.empty() ? "" : " (" + complaint + ")");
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
  ucx.ucp_get_version(&major, &minor, &release);  // It may be older than the headers, and still has all that we call.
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

}  // namespace weft::detail

#endif
