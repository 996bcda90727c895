#include "worker/gpu/health.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "worker/gpu/context.hpp"
#include "worker/gpu/kernel_image.hpp"
#include "worker/gpu/kernel_math.hpp"

namespace weft::detail::gpu {
namespace {

constexpr unsigned block_threads = check_block_threads;
constexpr std::size_t word_bytes = sizeof(std::uint32_t);

class WrongResult : public Error {
 public:
  using Error::Error;
};

struct Slab {
  DeviceAddress address = 0;
  Pattern pattern;
};

/// Writes and checks patterns on one card.
class Tester {
 public:
  explicit Tester(const Context& context)
      : blocks_{4 * static_cast<unsigned>(context.attribute(cu::attribute_multiprocessors))} {
    CUmod_st* module = nullptr;
    check(driver().load_module(&module, kernel_image()), "loading the health kernels");
    check(driver().find_kernel(&fill_, module, "weft_fill_pattern"), "loading the health kernels");
    check(driver().find_kernel(&check_, module, "weft_check_pattern"), "loading the health kernels");
    check(driver().allocate(&counter_, sizeof(std::uint64_t)), "allocating memory on the card");
  }

  /// Enough words to give work to every multiprocessor.
  [[nodiscard]] std::uint64_t width() const { return std::uint64_t{blocks_} * block_threads; }

  [[nodiscard]] static Slab allocate(const Pattern& pattern) {
    Slab slab{.pattern = pattern};
    check(driver().allocate(&slab.address, pattern.count * word_bytes), "allocating memory on the card");
    return slab;
  }

  void fill(Slab slab) {
    std::array<void*, 2> arguments{&slab.address, &slab.pattern};
    launch(fill_, arguments.data());
    check(driver().synchronize_stream(stream_.get()), "running the health kernel");
  }

  /// The card checks every word. A card can agree with itself and be wrong, so the host checks the first `sample`.
  void verify(Slab slab, std::uint64_t sample) {
    std::vector<std::uint32_t> words(std::min(sample, slab.pattern.count));
    read(words.data(), slab.address, words.size() * word_bytes);
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint32_t expected = pattern_word(slab.pattern, i);
      if (words[i] == expected) continue;
      throw WrongResult{fmt::format("the health kernel gave a wrong result: word {} is {:#010x}, not {:#010x}", i,
                                    words[i], expected)};
    }
    std::uint64_t wrong = 0;
    std::array<void*, 3> arguments{&slab.address, &slab.pattern, &counter_};
    check(driver().set_bytes(counter_, 0, sizeof wrong, stream_.get()), "clearing memory on the card");
    launch(check_, arguments.data());
    read(&wrong, counter_, sizeof wrong);
    if (wrong == 0) return;
    throw WrongResult{fmt::format("the health kernel gave a wrong result: {} of {} words differ when read back", wrong,
                                  slab.pattern.count)};
  }

 private:
  void launch(CUfunc_st* kernel, void** arguments) {
    check(driver().launch(kernel, blocks_, 1, 1, block_threads, 1, 1, 0, stream_.get(), arguments, nullptr),
          "launching the health kernel");
  }

  void read(void* to, DeviceAddress from, std::size_t bytes) {
    check(driver().copy_to_host(to, from, bytes, stream_.get()), "copying from the card");
    check(driver().synchronize_stream(stream_.get()), "running the health kernel");
  }

  unsigned blocks_;
  OwnedStream stream_ = make_stream(cu::stream_non_blocking);
  CUfunc_st* fill_ = nullptr;
  CUfunc_st* check_ = nullptr;
  DeviceAddress counter_ = 0;
};

/// Fills nine tenths of the free memory, or what there is time for. Slabs double, so the deadline is never far off.
std::vector<Slab> fill_memory(Tester& tester, std::uint64_t free_bytes, Time deadline) {
  constexpr std::uint64_t smallest = 1 << 18;
  constexpr std::uint64_t largest = 1 << 28;
  std::vector<Slab> slabs;
  const std::uint64_t wanted = free_bytes / 10 * 9 / word_bytes;
  for (std::uint64_t filled = 0; filled + smallest <= wanted && (slabs.empty() || Clock::now() < deadline);) {
    const std::uint64_t count = std::min(std::clamp(filled, smallest, largest), wanted - filled);
    try {
      slabs.push_back(Tester::allocate({.count = count, .seed = static_cast<std::uint32_t>(slabs.size())}));
    } catch (const CudaError& error) {
      if (error.code() != cu::out_of_memory) throw;
      break;  // Another process has taken some, which is no fault.
    }
    tester.fill(slabs.back());
    filled += count;
  }
  return slabs;
}

Health burn_card(const Context& context, Tester& tester, Slab work, Duration duration) {
  constexpr std::uint64_t sample = 4;  // The card idles while the host works these out.
  constexpr std::uint32_t max_rounds = 1 << 16;
  const Time start = Clock::now();
  std::vector<Slab> slabs = fill_memory(tester, context.free_bytes(), start + duration / 4);
  Health health;
  // Memory is checked after the arithmetic has heated the card, and every slab at least once.
  while (health.burn_passes <= slabs.size() || Clock::now() < start + duration) {
    const Time pass_start = Clock::now();
    ++work.pattern.seed;
    tester.fill(work);
    tester.verify(work, sample);
    // Long kernels keep the card busy, and short passes keep to the duration.
    const Duration wanted = std::min<Duration>(std::chrono::milliseconds{50}, duration / (4 * (slabs.size() + 1)));
    if (Clock::now() - pass_start < wanted) work.pattern.rounds = std::min(2 * work.pattern.rounds, max_rounds);
    if (!slabs.empty()) {
      Slab& slab = slabs[health.burn_passes % slabs.size()];
      tester.verify(slab, sample);
      slab.pattern.seed += static_cast<std::uint32_t>(slabs.size());
      tester.fill(slab);
    }
    ++health.burn_passes;
  }
  for (const Slab& slab : slabs) health.burned_bytes += slab.pattern.count * word_bytes;
  return health;
}

Health judge(const CudaError& error) {
  if (is_mps_error(error.code()))
    return {Condition::untested, fmt::format("{}. The MPS server failed, and the card is not at fault.", error.what())};
  switch (error.code()) {
    case cu::no_binary_for_gpu:
      return {Condition::untested,
              fmt::format("{}. CUDA {}, which built weft, does not support this model; the card is "
                          "not at fault. Build weft with a toolkit that does.",
                          error.what(), toolkit_major())};
    case cu::needs_newer_driver:
    case cu::no_jit_compiler:
    case cu::unsupported_ptx_version:
      return {Condition::untested,
              fmt::format("{}. The driver is too old or incomplete for this build; the card is not "
                          "at fault. Build weft with the CUDA version that nvidia-smi shows.",
                          error.what())};
    default:
      return {Condition::faulty, error.what()};
  }
}

}  // namespace

Health examine(const std::string& uuid, Duration burn) {
  try {
    const Context context{uuid};
    Tester tester{context};
    const Slab work = Tester::allocate({.count = tester.width(), .seed = 1U << 31, .rounds = 8});
    tester.fill(work);
    tester.verify(work, work.pattern.count);
    return burn > Duration::zero() ? burn_card(context, tester, work, burn) : Health{};
  } catch (const DriverUnusable& error) {
    return {Condition::untested, error.what()};
  } catch (const CardTaken& error) {
    return {Condition::taken, error.what()};
  } catch (const CudaError& error) {
    return judge(error);
  } catch (const WrongResult& error) {
    return {Condition::faulty, error.what()};
  }
}

}  // namespace weft::detail::gpu
