#pragma once

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

#include <string>
#include <vector>

#include "transfer/ucx/ucx.hpp"

#define WEFT_UCX_FUNCTIONS(X)   \
  X(ucm_vm_munmap)              \
  X(ucp_cleanup)                \
  X(ucp_config_read)            \
  X(ucp_config_release)         \
  X(ucp_context_print_info)     \
  X(ucp_ep_close_nbx)           \
  X(ucp_ep_create)              \
  X(ucp_get_version)            \
  X(ucp_get_version_string)     \
  X(ucp_init_version)           \
  X(ucp_request_cancel)         \
  X(ucp_request_check_status)   \
  X(ucp_request_free)           \
  X(ucp_tag_recv_nbx)           \
  X(ucp_tag_send_nbx)           \
  X(ucp_worker_arm)             \
  X(ucp_worker_create)          \
  X(ucp_worker_destroy)         \
  X(ucp_worker_get_address)     \
  X(ucp_worker_get_efd)         \
  X(ucp_worker_progress)        \
  X(ucp_worker_release_address) \
  X(ucp_worker_signal)          \
  X(ucs_status_string)

namespace weft::detail::transfer {

/// The functions of libucp, which is loaded at run time.
struct UcxLibrary {
  /// Loads the library on the first call. Throws Error.
  [[nodiscard]] static const UcxLibrary& get();

  /// Describes `status`, adding the last error that UCX has logged since the previous call, if any.
  [[nodiscard]] std::string explain(ucs_status_t status) const;

#define WEFT_UCX_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  WEFT_UCX_FUNCTIONS(WEFT_UCX_MEMBER)
#undef WEFT_UCX_MEMBER
};

/// A UCP context with one worker, set up for weft.
class UcxWorker {
 public:
  /// Throws Error.
  UcxWorker();

  [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }

  std::string address;
  std::vector<Ucx::Resource> resources;
  int events = -1;  ///< A descriptor that becomes readable when the armed worker has an event.

 private:
  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_;
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_;
};

}  // namespace weft::detail::transfer
