#include "worker/gpu/health/health_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "worker/gpu/driver/context.hpp"
#include "worker/gpu/driver/kernel_image.hpp"
#include "worker/gpu/health/test_pattern.hpp"

namespace weft::detail::gpu {
namespace {

constexpr unsigned block_threads = check_block_threads;
constexpr std::size_t word_bytes = sizeof(std::uint32_t);

class WrongResult : public Error {
 public:
  using Error::Error;
};

/// A buffer on the GPU, and the pattern that it should hold.
struct TestBuffer {
  DeviceAddress address = 0;
  Pattern pattern;
};

/// Writes and checks patterns on one GPU.
class PatternTester {
 public:
  explicit PatternTester(const Context& context)
      : blocks_{4 * static_cast<unsigned>(context.attribute(cu::attribute_multiprocessors))} {
    CUmod_st* module = nullptr;
    check(driver().load_module(&module, kernel_image()), "loading the health kernels");
    check(driver().find_kernel(&fill_, module, "weft_fill_pattern"), "loading the health kernels");
    check(driver().find_kernel(&check_, module, "weft_check_pattern"), "loading the health kernels");
    check(driver().allocate(&counter_, sizeof(std::uint64_t)), "allocating memory on the GPU");
  }

  /// Returns a number of words that gives work to every multiprocessor.
  [[nodiscard]] std::uint64_t width() const { return std::uint64_t{blocks_} * block_threads; }

  [[nodiscard]] static TestBuffer allocate(const Pattern& pattern) {
    TestBuffer buffer{.pattern = pattern};
    check(driver().allocate(&buffer.address, pattern.count * word_bytes), "allocating memory on the GPU");
    return buffer;
  }

  void fill(TestBuffer buffer) {
    std::array<void*, 2> arguments{&buffer.address, &buffer.pattern};
    launch(fill_, arguments.data());
    check(driver().synchronize_stream(stream_.get()), "running the health kernel");
  }

  /// Throws WrongResult if the buffer does not hold its pattern. The GPU checks every word. A faulty GPU can repeat its
  /// own mistake, so the host also checks the first `sample` words.
  void verify(TestBuffer buffer, std::uint64_t sample) {
    std::vector<std::uint32_t> words(std::min(sample, buffer.pattern.count));
    read(words.data(), buffer.address, words.size() * word_bytes);
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint32_t expected = pattern_word(buffer.pattern, i);
      if (words[i] == expected) continue;
      throw WrongResult{fmt::format("the health kernel gave a wrong result: word {} is {:#010x}, not {:#010x}", i,
                                    words[i], expected)};
    }
    std::uint64_t wrong = 0;
    std::array<void*, 3> arguments{&buffer.address, &buffer.pattern, &counter_};
    check(driver().set_bytes(counter_, 0, sizeof wrong, stream_.get()), "clearing memory on the GPU");
    launch(check_, arguments.data());
    read(&wrong, counter_, sizeof wrong);
    if (wrong == 0) return;
    throw WrongResult{fmt::format("the health kernel gave a wrong result: {} of {} words differ when read back", wrong,
                                  buffer.pattern.count)};
  }

 private:
  void launch(CUfunc_st* kernel, void** arguments) {
    check(driver().launch(kernel, blocks_, 1, 1, block_threads, 1, 1, 0, stream_.get(), arguments, nullptr),
          "launching the health kernel");
  }

  void read(void* to, DeviceAddress from, std::size_t bytes) {
    check(driver().copy_to_host(to, from, bytes, stream_.get()), "copying from the GPU");
    check(driver().synchronize_stream(stream_.get()), "running the health kernel");
  }

  unsigned blocks_;
  OwnedStream stream_ = make_stream(cu::stream_non_blocking);
  CUfunc_st* fill_ = nullptr;
  CUfunc_st* check_ = nullptr;
  DeviceAddress counter_ = 0;
};

/// Fills nine tenths of the free memory, or as much as there is time for. The buffers start small and double in size,
/// so the deadline is never missed by much.
std::vector<TestBuffer> fill_memory(PatternTester& tester, std::uint64_t free_bytes, Time deadline) {
  constexpr std::uint64_t smallest = 1 << 18;
  constexpr std::uint64_t largest = 1 << 28;
  std::vector<TestBuffer> buffers;
  const std::uint64_t wanted = free_bytes / 10 * 9 / word_bytes;
  for (std::uint64_t filled = 0; filled + smallest <= wanted && (buffers.empty() || Clock::now() < deadline);) {
    const std::uint64_t count = std::min(std::clamp(filled, smallest, largest), wanted - filled);
    try {
      buffers.push_back(PatternTester::allocate({.count = count, .seed = static_cast<std::uint32_t>(buffers.size())}));
    } catch (const CudaError& error) {
      if (error.code() != cu::out_of_memory) throw;
      break;  // Another process has taken memory, which is not a fault of the GPU.
    }
    tester.fill(buffers.back());
    filled += count;
  }
  return buffers;
}

Health burn_in(const Context& context, PatternTester& tester, TestBuffer work, Duration duration) {
  // The number of words that the host checks. It is small, since the GPU idles meanwhile.
  constexpr std::uint64_t sample = 4;
  constexpr std::uint32_t max_rounds = 1 << 16;
  const Time start = Clock::now();
  std::vector<TestBuffer> buffers = fill_memory(tester, context.free_bytes(), start + duration / 4);
  Health health;
  // Memory is checked after the arithmetic has heated the GPU, and every buffer is checked at least once.
  while (health.burn_passes <= buffers.size() || Clock::now() < start + duration) {
    const Time pass_start = Clock::now();
    ++work.pattern.seed;
    tester.fill(work);
    tester.verify(work, sample);
    // Long kernels keep the GPU busy, but passes must stay short for the test to end on time.
    const Duration wanted = std::min<Duration>(std::chrono::milliseconds{50}, duration / (4 * (buffers.size() + 1)));
    if (Clock::now() - pass_start < wanted) work.pattern.rounds = std::min(2 * work.pattern.rounds, max_rounds);
    if (!buffers.empty()) {
      TestBuffer& buffer = buffers[health.burn_passes % buffers.size()];
      tester.verify(buffer, sample);
      buffer.pattern.seed += static_cast<std::uint32_t>(buffers.size());
      tester.fill(buffer);
    }
    ++health.burn_passes;
  }
  for (const TestBuffer& buffer : buffers) health.burned_bytes += buffer.pattern.count * word_bytes;
  return health;
}

Health classify(const CudaError& error) {
  if (is_mps_error(error.code()))
    return {HealthStatus::untested,
            fmt::format("{}. The MPS server failed, and the GPU is not at fault.", error.what())};
  switch (error.code()) {
    case cu::no_binary_for_gpu:
      return {HealthStatus::untested,
              fmt::format("{}. CUDA {}, which built weft, does not support this model; the GPU is "
                          "not at fault. Build weft with a toolkit that does.",
                          error.what(), toolkit_major())};
    case cu::needs_newer_driver:
    case cu::no_jit_compiler:
    case cu::unsupported_ptx_version:
      return {HealthStatus::untested,
              fmt::format("{}. The driver is too old or incomplete for this build; the GPU is not "
                          "at fault. Build weft with the CUDA version that nvidia-smi shows.",
                          error.what())};
    default:
      return {HealthStatus::faulty, error.what()};
  }
}

}  // namespace

Health run_health_check(const std::string& uuid, Duration burn) {
  try {
    const Context context{uuid};
    PatternTester tester{context};
    const TestBuffer work = PatternTester::allocate({.count = tester.width(), .seed = 1U << 31, .rounds = 8});
    tester.fill(work);
    tester.verify(work, work.pattern.count);
    return burn > Duration::zero() ? burn_in(context, tester, work, burn) : Health{};
  } catch (const DriverUnusable& error) {
    return {HealthStatus::untested, error.what()};
  } catch (const GpuUnavailable& error) {
    return {HealthStatus::taken, error.what()};
  } catch (const CudaError& error) {
    return classify(error);
  } catch (const WrongResult& error) {
    return {HealthStatus::faulty, error.what()};
  }
}

}  // namespace weft::detail::gpu
