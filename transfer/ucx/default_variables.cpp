#include "transfer/ucx/default_variables.hpp"

#include <algorithm>
#include <cstdlib>

#include "common/base/text.hpp"

namespace weft::detail::transfer {
namespace {

struct Variable {
  const char* name;
  const char* value;
};

constexpr Variable defaults[]{
    {"UCX_TLS", "ib,sm,self"},  // UCX's own TCP would listen on a port that does not ask for the token.
    // Without this setting UCX avoids shared memory, which would not report a peer's death.
    {"UCX_MM_ERROR_HANDLING", "y"},
    {"UCX_TCP_PUT_ENABLE", "n"},  // With PUT enabled, anyone who connects could write to any address.
    {"UCX_TCP_CONN_NB", "y"},     // One unreachable peer must not hold up the others.
    // Allows cross-memory attach. Data read that way counts only once the sender confirms it with bulk::Sent.
    {"UCX_CMA_MEMORY_INVALIDATE", "y"},
    // UCX would keep everything that it has moved pinned. This limit also counts memory that has since been unmapped.
    // Up to UCX 1.15 the setting is UCX_IB_RCACHE_MAX_SIZE, which defaults to this one. UCX_RCACHE_MAX_UNRELEASED is
    // left alone: it cleans the cache on another thread, and from 1.16 UCX looks regions up without the cache's lock.
    {"UCX_RCACHE_MAX_SIZE", "32M"},
    // A message under this size is sent before its receiver is ready, and waits there in pinned buffers.
    {"UCX_RNDV_THRESH", "64K"},
};

}  // namespace

DefaultVariables::DefaultVariables() {
  for (const auto& [name, value] : defaults) {
    if (std::getenv(name) == nullptr && ::setenv(name, value, 0) == 0) set_.push_back(name);
  }
}

DefaultVariables::~DefaultVariables() {
  // Programs that tasks start may use UCX too, and must not inherit these defaults.
  for (const char* name : set_) ::unsetenv(name);
}

// The warning is "unused env variables: A,B (set ...)" or, in later releases,
// "unused environment variables: A (maybe: C, D?); B\n(set ...)".
std::string without_unused_defaults(std::string_view message) {
  if (!message.starts_with("unused env")) return std::string{message};
  const char separator = message.starts_with("unused environment") ? ';' : ',';
  const std::size_t start = message.find(':') + 1;
  std::vector<std::string> entries = split(message.substr(start, message.find("(set ") - start), separator);
  std::erase_if(entries, [](const std::string& entry) {
    return std::ranges::count(defaults, entry.substr(0, entry.find(' ')), &Variable::name) != 0;
  });
  return entries.empty() ? "" : "unused variables: " + joined(entries, "; ");
}

}  // namespace weft::detail::transfer
