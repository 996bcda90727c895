#include "common/os/limits.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <new>
#include <system_error>

#include <weft/error.hpp>

namespace weft::detail {
namespace {

rlimit limit_of(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit;
}

// Describes a `ulimit`. Empty if the resource is unlimited.
std::string describe(int resource, char flag, rlim_t unit = 1) {
  const rlim_t limit = limit_of(resource).rlim_cur;
  return limit == RLIM_INFINITY ? "" : fmt::format("`ulimit -{}` is {}", flag, limit / unit);
}

std::string why_no_thread() {
  const std::string address_space = limit_behind(ENOMEM);
  const std::string processes = describe(RLIMIT_NPROC, 'u');
  std::string limits;
  if (!address_space.empty()) limits += address_space + ", and each thread's stack counts against it. ";
  if (!processes.empty()) limits += processes + ", which counts all your threads on this node. ";
  if (limits.empty()) return "The job or the node may be out of memory or of process ids.";
  return limits + "Raise the limit, or start fewer workers.";
}

// The system's errors reach weft as text in the exceptions of several libraries.
bool mentions(const std::exception& error, int error_number) {
  return std::string_view{error.what()}.find(std::generic_category().message(error_number)) != std::string_view::npos;
}

// The errno value, if the error says that the process has run out of memory or of descriptors. Otherwise zero.
int shortage_in(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr || mentions(error, ENOMEM)) return ENOMEM;
  return mentions(error, EMFILE) ? EMFILE : 0;
}

template <class Thread, class... Arguments>
Thread start(const char* name, std::function<void(Arguments...)> body) {
  try {
    return Thread{[name, body = std::move(body)](Arguments... arguments) {
      pthread_setname_np(pthread_self(), name);
      try {
        body(std::move(arguments)...);
      } catch (const std::exception& error) {
        if (shortage_in(error) == 0) throw;
        const bool lacks_memory = shortage_in(error) == ENOMEM;
        std::fprintf(stderr, "weft: the thread %s cannot go on: %s\n", name,
                     lacks_memory ? OutOfMemory{}.what() : with_limit(error).c_str());
        ::_exit(1);
      }
    }};
  } catch (const std::system_error&) {
    throw Error{fmt::format("the system refuses another thread, for {}. {}", name, why_no_thread())};
  }
}

}  // namespace

std::string limit_behind(int error_number) {
  if (error_number == EMFILE) return describe(RLIMIT_NOFILE, 'n');
  return error_number == ENOMEM ? describe(RLIMIT_AS, 'v', 1024) : "";
}

OutOfMemory::OutOfMemory() noexcept {
  const rlim_t limit = limit_of(RLIMIT_AS).rlim_cur;
  if (limit == RLIM_INFINITY)
    std::snprintf(text_, sizeof text_, "out of memory");
  else
    std::snprintf(text_, sizeof text_, "out of memory (`ulimit -v` is %llu)",
                  static_cast<unsigned long long>(limit / 1024));
}

std::string error_text(int error_number) {
  const std::string words = std::generic_category().message(error_number);
  const std::string limit = limit_behind(error_number);
  return limit.empty() ? words : fmt::format("{} ({})", words, limit);
}

std::string with_limit(const std::exception& error) {
  const std::string text = error.what();
  const std::string limit = limit_behind(shortage_in(error));
  return limit.empty() || text.find(limit) != std::string::npos ? text : fmt::format("{} ({})", text, limit);
}

void require_descriptors(std::size_t count, std::string_view who) {
  // The limit bounds a descriptor's number, so it must be high enough to leave `count` unused numbers below it.
  rlim_t needed = 0;
  for (; count > 0; ++needed) {
    if (::fcntl(static_cast<int>(needed), F_GETFD) < 0) --count;
  }
  rlimit limit = limit_of(RLIMIT_NOFILE);
  if (limit.rlim_cur >= needed) return;
  limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_max >= needed && ::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  throw Error{
      fmt::format("{} needs about {} open files, but {}. Raise that limit.", who, needed, limit_behind(EMFILE))};
}

std::thread start_thread(const char* name, std::function<void()> body) {
  return start<std::thread>(name, std::move(body));
}

std::jthread start_stoppable_thread(const char* name, std::function<void(std::stop_token)> body) {
  return start<std::jthread>(name, std::move(body));
}

}  // namespace weft::detail
