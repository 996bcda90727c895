#include "array/execution/cuda/kernel_cache.hpp"

#include <fmt/core.h>

#include "array/execution/cuda/codegen.hpp"
#include "array/execution/cuda/device_headers.hpp"
#include "array/execution/cuda/kernel_check.hpp"

namespace weft::detail::arrays::cuda {

std::shared_ptr<const KernelModule> KernelCache::find(const FusedProgram& program, Reduction reduction,
                                                      const KernelVariant& variant) {
  const std::string source = generate_source(program, reduction, variant);
  const std::shared_ptr<Entry> entry = entry_for(source);
  if (!entry) return nullptr;
  const std::lock_guard lock{entry->build_mutex};
  if (!entry->is_built) entry->code = build(source, program, reduction, variant);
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

std::shared_ptr<const KernelModule> KernelCache::build(const std::string& source, const FusedProgram& program,
                                                       Reduction reduction, const KernelVariant& variant) {
  std::string problem;
  if (CompiledKernel::parameters_fit(program, variant)) {
    try {
      auto code = std::make_shared<const KernelModule>(compiler_.build(source, device_headers()), reduction);
      const std::string difference = check_against_interpreter(program, reduction, variant, *code);
      if (difference.empty()) return code;
      problem = fmt::format("gave a wrong result in its check: {}", difference);
    } catch (const gpu::CudaError& error) {
      if (error.sticky() || error.code() == gpu::cu::out_of_memory) throw;
      problem = fmt::format("cannot be run: {}", error.what());
    } catch (const Error& error) {
      problem = fmt::format("does not compile: {}", error.what());
    }
  }
  compiler_.note_interpreted(problem);
  return nullptr;
}

}  // namespace weft::detail::arrays::cuda
