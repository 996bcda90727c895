#include "worker/gpu/compiler/kernel_compiler.hpp"

#include <fmt/core.h>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"

namespace weft::detail::gpu {

bool KernelCompiler::is_available() {
  if (status()) return nvrtc_.has_value();
  KernelStatus first;
  if (const std::optional<std::string> given = environment_variable("WEFT_NVRTC"); given != "off") {
    try {
      nvrtc_ = Nvrtc::find(Nvrtc::search_path(current_environment()), context_.architecture(), driver().version);
      first.compiler = nvrtc_->description();
      open_cache();
    } catch (const Error& error) {
      first.problem = fmt::format(
          "GPU arrays run on the interpreter, which is much slower than compiled kernels: {}{}. Load a CUDA toolkit "
          "in the job (often `module load cuda`), or install conda-forge's cuda-nvrtc and set WEFT_NVRTC to the "
          "library or its folder. WEFT_NVRTC=off chooses the interpreter without this warning.",
          error.what(), given ? fmt::format(" (WEFT_NVRTC is {})", *given) : "");
    }
  }
  update_status([&](KernelStatus& status) { status = first; });
  return nvrtc_.has_value();
}

void KernelCompiler::open_cache() {
  try {
    if (const std::string folder = settings_.cache_folder(); !folder.empty()) cache_.emplace(folder);
  } catch (const Error& error) {
    log::warning("compiled GPU kernels are not kept on disk: {}. Set WEFT_KERNEL_CACHE to a private folder, or to off.",
                 error.what());
  }
}

std::unique_ptr<Module> KernelCompiler::build(const std::string& source, std::span<const SourceHeader> headers) {
  const int architecture = context_.architecture();
  std::uint64_t headers_hash = 0;
  for (const SourceHeader& header : headers) headers_hash = hash_bytes(header.text, headers_hash);
  const std::string key = fmt::format("{}\nsm_{} {:x}\n{}", nvrtc_->fingerprint(), architecture, headers_hash, source);

  std::optional<std::string> cubin = cache_ ? cache_->find(key) : std::nullopt;
  const bool is_from_disk = cubin.has_value();
  if (!is_from_disk) {
    Nvrtc::Output output = nvrtc_->compile(source, headers, architecture);
    log::debug("compiled a GPU kernel:\n{}{}", source, output.log);
    cubin = std::move(output.cubin);
    if (cache_) cache_->store(key, *cubin);
  }
  auto module = std::make_unique<Module>(cubin->data());
  update_status([&](KernelStatus& status) { ++(is_from_disk ? status.from_disk : status.compiled); });
  return module;
}

void KernelCompiler::note_interpreted(const std::string& fault) {
  update_status([&](KernelStatus& status) {
    ++status.interpreted;
    if (fault.empty() || !status.problem.empty()) return;
    status.problem = fmt::format(
        "a GPU array kernel from {} {}. Its chunks run on the interpreter, so the results are right but slow. Try "
        "another toolkit through WEFT_NVRTC, test the GPU with `weft doctor --burn 1m`, and report this with the "
        "kernel's source, which WEFT_LOG_LEVEL=debug prints.",
        status.compiler, fault);
  });
}

std::optional<KernelStatus> KernelCompiler::status() const {
  const std::lock_guard lock{status_mutex_};
  return status_;
}

void KernelCompiler::update_status(const std::function<void(KernelStatus&)>& change) {
  {
    const std::lock_guard lock{status_mutex_};
    change(status_ ? *status_ : status_.emplace());
  }
  settings_.status_changed();
}

KernelStatus try_kernel_compiler(const std::string& uuid) {
  try {
    const Context context{uuid};
    KernelCompiler compiler{context, {}};
    static_cast<void>(compiler.is_available());
    return *compiler.status();
  } catch (const Error& error) {
    return {.problem = fmt::format("NVRTC could not be tried: {}.", error.what())};
  }
}

}  // namespace weft::detail::gpu
