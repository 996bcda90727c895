// A libucp.so.0 that stands in for an RDMA adapter. The real UCX moves the bytes, over transports that register
// nothing. But first each buffer is registered as it would be for InfiniBand: through UCX's own registration cache,
// with the limits that UCX has read from the environment. A registration fails where the kernel's would.

#include "tests/support/fake_adapter/adapter.hpp"

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

extern "C" {
#include <ucs/config/parser.h>
#include <ucs/memory/rcache.h>
#include <ucs/sys/string.h>
}

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&::function)>(::dlsym(RTLD_NEXT, #function))

extern "C" {
FakeAdapter fake_adapter;
}

namespace {

// The lowest `ulimit -l` with which weft chooses UCX.
constexpr std::uint64_t lockable_bytes = std::uint64_t{256} << 20;

// Calls whichever form of the function this release of UCX has: with `optional` as the last argument, or without it.
template <class Function, class Optional, class... Arguments>
void call_with_optional(Function function, Optional optional, Arguments... arguments) {
  if constexpr (std::is_invocable_v<Function, Arguments...>)
    function(arguments...);
  else
    function(arguments..., optional);
}

// The settings of the cache that serves InfiniBand, as `ucx_info -c` would print them.
class CacheSettings {
 public:
  CacheSettings() {
    FILE* stream = ::fmemopen(text_.data(), text_.size() - 1, "w");
    call_with_optional(ucs_config_parser_print_all_opts, nullptr, stream, "UCX_", UCS_CONFIG_PRINT_CONFIG,
                       &ucs_config_global_list);
    std::fclose(stream);
  }

  [[nodiscard]] std::size_t get(const std::string& name, std::size_t if_missing = UCS_MEMUNITS_INF) const {
    // The cache belongs to the InfiniBand module up to UCX 1.15, and to UCP after that.
    const std::string key = (UCP_API_VERSION < UCP_VERSION(1, 16) ? "\nUCX_IB_RCACHE_" : "\nUCX_RCACHE_") + name + "=";
    const std::size_t found = text_.find(key);
    if (found == std::string::npos) return if_missing;
    const std::size_t start = found + key.size();
    std::size_t value = 0;
    ucs_str_to_memunits(text_.substr(start, text_.find('\n', start) - start).c_str(), &value);
    return value;
  }

 private:
  std::string text_ = std::string(std::size_t{1} << 20, '\0');
};

bool is_writable(std::uintptr_t start, std::uintptr_t end) {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; start < end && std::getline(maps, line);) {
    const std::uintptr_t from = std::stoull(line, nullptr, 16);
    const std::uintptr_t to = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (from <= start && start < to && line[line.find(' ') + 2] == 'w') start = to;
  }
  return start >= end;
}

std::uint64_t bytes_of_pages(const ucs_rcache_region_t* region) {
  const std::uint64_t page = ::getpagesize();
  return ((region->super.end + page - 1) / page - region->super.start / page) * page;
}

// UCX asks for write access to every buffer, even to one that it only sends, and the kernel counts each pinned page
// against `ulimit -l`.
ucs_status_t pin(void*, ucs_rcache_t*, void*, ucs_rcache_region_t* region, std::uint16_t) {
  if (!is_writable(region->super.start, region->super.end)) {
    ++fake_adapter.read_only_buffers;
    return UCS_ERR_IO_ERROR;
  }
  if (fake_adapter.pinned_bytes + bytes_of_pages(region) > lockable_bytes) return UCS_ERR_IO_ERROR;
  const std::uint64_t pinned = fake_adapter.pinned_bytes += bytes_of_pages(region);
  fake_adapter.peak_pinned_bytes = std::max(fake_adapter.peak_pinned_bytes.load(), pinned);
  ++fake_adapter.registrations;
  return UCS_OK;
}

void unpin(void*, ucs_rcache_t*, ucs_rcache_region_t* region) { fake_adapter.pinned_bytes -= bytes_of_pages(region); }

void on_unmap(ucm_event_type_t, ucm_event_t* event, void*) {
  if (auto* const callback = fake_adapter.before_unmap.load()) callback(event->vm_unmapped.address);
}

// Holds a registration for as long as the request that uses it.
class Registrations {
 public:
  Registrations() {
    const CacheSettings settings;
    alignment_ = settings.get("ADDR_ALIGN", UCS_RCACHE_MIN_ALIGNMENT);
    operations_.mem_reg = pin;
    operations_.mem_dereg = unpin;
    operations_.dump_region = [](void*, ucs_rcache_t*, ucs_rcache_region_t*, char* text, std::size_t) { *text = 0; };
    ucs_rcache_params_t params{};
    params.region_struct_size = sizeof(ucs_rcache_region_t);
    params.ops = &operations_;
    params.ucm_events = UCM_EVENT_VM_UNMAPPED;
    params.ucm_event_priority = cache_priority;
    params.max_regions = settings.get("MAX_REGIONS");
    params.max_size = fake_adapter.cache_limit_bytes = settings.get("MAX_SIZE");
    params.max_unreleased = settings.get("MAX_UNRELEASED");
    adapt_to_release(params, operations_);
    if (ucs_rcache_create(&params, "fake adapter", nullptr, &cache_) != UCS_OK ||
        ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, cache_priority + 1, on_unmap, nullptr) != UCS_OK)
      std::abort();
  }

  /// Registers the buffer, and then calls `post` to make the request.
  template <class Post>
  ucs_status_ptr_t post_with(const void* buffer, std::size_t size, const Post& post) {
    const std::lock_guard lock{mutex_};
    ucs_rcache_region_t* region = nullptr;
    if (const ucs_status_t status = look_up(ucs_rcache_get, const_cast<void*>(buffer), size, &region); status != UCS_OK)
      return UCS_STATUS_PTR(status);  // NOLINT(performance-no-int-to-ptr)
    ucs_status_ptr_t request = post();
    if (UCS_PTR_IS_PTR(request))
      regions_[request] = region;
    else
      ucs_rcache_region_put(cache_, region);
    return request;
  }

  void release(void* request) {
    const std::lock_guard lock{mutex_};
    if (const auto entry = regions_.extract(request)) ucs_rcache_region_put(cache_, entry.mapped());
  }

 private:
  static constexpr int cache_priority = 1000;

  void adapt_to_release(auto& params, auto& operations) const {
    if constexpr (requires { params.alignment; }) params.alignment = alignment_;
    if constexpr (requires { params.max_alignment; }) params.max_alignment = ::getpagesize();
    if constexpr (requires { operations.merge; }) operations.merge = [](auto...) {};
  }

  ucs_status_t look_up(auto get, void* start, std::size_t size, ucs_rcache_region_t** region) {
    constexpr int access = PROT_READ | PROT_WRITE;
    if constexpr (requires { get(cache_, start, size, access, nullptr, region); })
      return get(cache_, start, size, access, nullptr, region);
    else
      return get(cache_, start, size, alignment_, access, nullptr, region);
  }

  std::mutex mutex_;
  std::size_t alignment_;
  ucs_rcache_ops_t operations_{};
  ucs_rcache_t* cache_ = nullptr;
  std::map<void*, ucs_rcache_region_t*> regions_;
};

Registrations& registrations() {
  static auto* const instance = new Registrations;
  return *instance;
}

}  // namespace

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t* params, ucp_worker_h* worker_p) {
  const ucs_status_t status = REAL(ucp_worker_create)(context, params, worker_p);
  registrations();  // Reads the settings while weft's defaults are in the environment.
  return status;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void* buffer, std::size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t* param) {
  return registrations().post_with(buffer, count,
                                   [&] { return REAL(ucp_tag_send_nbx)(ep, buffer, count, tag, param); });
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void* buffer, std::size_t count, ucp_tag_t tag,
                                  ucp_tag_t tag_mask, const ucp_request_param_t* param) {
  return registrations().post_with(buffer, count,
                                   [&] { return REAL(ucp_tag_recv_nbx)(worker, buffer, count, tag, tag_mask, param); });
}

void ucp_request_free(void* request) {
  registrations().release(request);
  REAL(ucp_request_free)(request);
}
