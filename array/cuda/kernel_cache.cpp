#include "array/cuda/kernel_cache.hpp"

#include <fmt/core.h>

#include "array/cuda/codegen.hpp"
#include "array/cuda/device_headers.hpp"
#include "array/cuda/kernel_check.hpp"

namespace weft::detail::arrays::cuda {

std::shared_ptr<const KernelModule> KernelCache::find(const Program& program, Fold fold, const Variant& variant) {
  const std::string source = generate_source(program, fold, variant);
  const std::shared_ptr<Entry> entry = entry_for(source);
  if (!entry) return nullptr;
  const std::lock_guard lock{entry->build_mutex};
  if (!entry->is_built) entry->code = build(source, program, fold, variant);
  entry->is_built = true;
  return entry->code;
}

std::shared_ptr<KernelCache::Entry> KernelCache::entry_for(const std::string& source) {
  const std::lock_guard lock{mutex_};
  auto entry = entries_.find(source);
  if (entry == entries_.end()) {
    if (!compiler_.is_available()) return nullptr;
    if (entries_.size() == capacity)
      entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second->last_use; }));
    entry = entries_.emplace(source, std::make_shared<Entry>()).first;
  }
  entry->second->last_use = ++uses_;
  return entry->second;
}

std::shared_ptr<const KernelModule> KernelCache::build(const std::string& source, const Program& program, Fold fold,
                                                       const Variant& variant) {
  std::string fault;
  if (CompiledKernel::parameters_fit(program, variant)) {
    try {
      auto code = std::make_shared<const KernelModule>(compiler_.build(source, device_headers()), fold);
      const std::string difference = check_against_interpreter(program, fold, variant, *code);
      if (difference.empty()) return code;
      fault = fmt::format("gave a wrong result in its check: {}", difference);
    } catch (const gpu::CudaError& error) {
      if (error.sticky() || error.code() == gpu::cu::out_of_memory) throw;
      fault = fmt::format("cannot be run: {}", error.what());
    } catch (const Error& error) {
      fault = fmt::format("does not compile: {}", error.what());
    }
  }
  compiler_.note_interpreted(fault);
  return nullptr;
}

}  // namespace weft::detail::arrays::cuda
