#include "worker/profiler/task_threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <unordered_map>

#include "common/base/never_destroyed.hpp"

namespace weft::detail::profiler {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<pid_t, const RegisteredThread*> threads;
};

Registry& registry() { return never_destroyed<Registry>(); }

[[gnu::tls_model("initial-exec")]] thread_local const RegisteredThread* own_registration = nullptr;

}  // namespace

pid_t own_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

RegisteredThread::RegisteredThread(const void* worker, const std::atomic<TaskPath>& running)
    : id_{own_thread_id()}, worker_{worker}, running_{running} {
  own_registration = this;
  const std::lock_guard lock{registry().mutex};
  registry().threads[id_] = this;
}

RegisteredThread::~RegisteredThread() {
  own_registration = nullptr;
  const std::lock_guard lock{registry().mutex};
  registry().threads.erase(id_);
}

ThreadActivity RegisteredThread::activity() const {
  const Function* function = function_.load(std::memory_order_acquire);
  if (function == nullptr) return {};
  return {function, stack_end_.load(std::memory_order_relaxed),
          running_.load(std::memory_order_relaxed) == TaskPath::none};
}

std::vector<RegisteredThread::Entry> RegisteredThread::all() {
  std::vector<Entry> entries;
  const std::lock_guard lock{registry().mutex};
  entries.reserve(registry().threads.size());
  for (const auto& [id, thread] : registry().threads) entries.push_back({id, thread->worker_, thread->activity()});
  return entries;
}

std::optional<ThreadActivity> RegisteredThread::activity_of(pid_t thread) {
  const std::lock_guard lock{registry().mutex};
  const auto found = registry().threads.find(thread);
  return found != registry().threads.end() ? std::optional{found->second->activity()} : std::nullopt;
}

std::optional<ThreadActivity> RegisteredThread::own_activity() {
  return own_registration != nullptr ? std::optional{own_registration->activity()} : std::nullopt;
}

}  // namespace weft::detail::profiler
