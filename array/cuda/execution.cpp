#include "array/cuda/execution.hpp"

#include "array/block_bytes.hpp"
#include "array/cuda/interpreter.hpp"
#include "array/cuda/interpreter_image.hpp"
#include "array/cuda/kernel_cache.hpp"
#include "array/inside.hpp"
#include "array/states.hpp"
#include "worker/worker_card.hpp"

namespace weft::detail::arrays {
namespace {

/// A reduction leaves its pieces' states on the GPU, so that it need not wait between launches, up to this much.
constexpr std::size_t max_pending_state_bytes = std::size_t{64} << 20;

cuda::KernelCache& kernel_cache() {
  static auto* const cache = new cuda::KernelCache{WorkerCard::instance()->compiler()};  // Like the GPU, for good.
  return *cache;
}

std::size_t bytes_in(const Block& block) { return block.size() * size_of(block.dtype()); }

/// An upper bound for what the work has on the GPU at one time.
std::uint64_t gpu_bytes_of(const Work& work, const std::vector<Block>& blocks) {
  const std::size_t width =
      work.fold == Fold::none ? size_of(work.program.steps.back().result) : 2 * state_size(work.fold);
  std::uint64_t bytes = count_of(result_shape(work)) * width;
  for (const Block& block : blocks) bytes += bytes_in(block);
  for (const Leaf& leaf : work.program.leaves) {
    if (leaf.file) bytes += count_of(leaf.file->grain) * size_of(leaf.dtype);
  }
  return bytes;
}

/// Brings the leaves of one piece after another to the GPU, and chooses the kernel for each.
class PieceRunner {
 public:
  PieceRunner(const Work& work, const std::vector<Block>& blocks)
      : work_{work}, interpreter_{work.program, work.fold}, uploads_(work.program.leaves.size()) {
    GpuTask::current()->reserve(gpu_bytes_of(work, blocks));
  }

  /// Calls `launch` with a Launcher, and the piece in the form that it takes.
  template <class Launch>
  void run(Piece piece, Launch launch) {
    for (std::size_t i = 0; i < piece.leaves.size(); ++i) {
      if (const Block* block = piece.leaves[i].block) piece.leaves[i].on_gpu = const_cast<void*>(address_of(i, *block));
    }
    const cuda::Variant variant = cuda::choose_variant(work_.program, work_.fold, piece);
    if (const auto code = kernel_cache().find(work_.program, work_.fold, variant)) {
      cuda::CompiledKernel compiled{work_.program, work_.fold, variant, *code};
      launch(compiled, piece);
    } else {
      launch(interpreter_, piece);
    }
  }

 private:
  struct Upload {
    const char* source = nullptr;  ///< Null for a file, which is read into the same memory each time.
    std::shared_ptr<DeviceBytes> bytes{};
  };

  const void* address_of(std::size_t leaf, const Block& block) {
    if (CardCopy* copy = Inside::card(block)) {
      const std::lock_guard lock{copy->mutex};
      return copy->device.for_reading();
    }
    // The leaves of a stencil read the same block, which is uploaded for the first of them.
    const char* const source = work_.program.leaves[leaf].file ? nullptr : bytes_of(block);
    const auto known = source == nullptr ? uploads_.end() : std::ranges::find(uploads_, source, &Upload::source);
    if (known != uploads_.end()) {
      uploads_[leaf] = *known;
    } else {
      uploads_[leaf] = {};  // Freed first, so that the two are never on the GPU together.
      uploads_[leaf] = {source, std::make_shared<DeviceBytes>(bytes_of(block), bytes_in(block))};
    }
    return uploads_[leaf].bytes->for_reading();
  }

  const Work& work_;
  cuda::Interpreter interpreter_;
  std::vector<Upload> uploads_;  ///< The latest of each leaf.
};

/// The states of pieces, on their way from the GPU into those of the whole result on the host.
class PendingStates {
 public:
  PendingStates(Fold fold, char* states) : fold_{fold}, states_{states} {}

  void add(const Piece& piece, DeviceBytes states) {
    Shape kept = piece.shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (piece.result.strides[axis] == 0) kept[axis] = 1;
    }
    bytes_ += states.size();
    pending_.push_back({std::move(kept), piece.result, std::move(states)});
    if (bytes_ > max_pending_state_bytes) merge();
  }

  /// Waits for the GPU.
  void merge() {
    if (const std::optional<gpu::CudaError> error = GpuTask::current()->wait()) throw gpu::CudaError{*error};
    for (const Pending& piece : std::exchange(pending_, {})) {
      Bytes downloaded = Bytes::uninitialized(piece.states.size());
      piece.states.copy_to(downloaded.data(), downloaded.size());
      with_fold(fold_, [&]<class State>(State) {
        const auto* next = reinterpret_cast<const State*>(downloaded.data());
        auto* const first = reinterpret_cast<State*>(states_) + piece.place.first;
        Shape index = repeated(piece.shape.size(), 0);
        do {
          first[dot(index, piece.place.strides)].merge(*next++);
        } while (advance(index, piece.shape));
      });
    }
    bytes_ = 0;
  }

 private:
  struct Pending {
    Shape shape;
    Walk place;
    DeviceBytes states;
  };

  Fold fold_;
  char* states_;
  std::vector<Pending> pending_;
  std::size_t bytes_ = 0;
};

/// The limits are the interpreter's, without which a kernel could be neither checked nor replaced.
bool is_within_limits(const Work& work) {
  // It fails for a negative exponent, and a kernel has no way to say so.
  const bool has_integer_power = std::ranges::any_of(
      work.program.steps, [](const Step& step) { return step.op == Op::power && step.type < DType::float32; });
  return interpreter::image() != nullptr && count_of(work.box.shape) != 0 && !has_integer_power &&
         work.program.registers <= interpreter::most_registers &&
         std::ranges::count_if(work.box.shape, [](std::int64_t length) { return length > 1; }) <=
             interpreter::most_axes;
}

bool only_copies(const Work& work) {
  return work.fold == Fold::none && work.program.steps.size() == 1 && work.program.steps[0].op == Op::load;
}

}  // namespace

bool suits_card(const Work& work) { return is_within_limits(work) && !only_copies(work); }

bool runs_on_card(const Work& work) { return GpuTask::current() != nullptr && suits_card(work); }

Block compute_on_card(const Work& work, const std::vector<Block>& blocks) {
  const DType dtype = work.program.steps.back().result;
  PieceRunner runner{work, blocks};
  DeviceBytes result{count_of(work.box.shape) * size_of(dtype)};
  for_each_piece(work, blocks, [&](Piece piece) {
    piece.result.on_gpu = result.for_writing();
    runner.run(std::move(piece), [](cuda::Launcher& launcher, const Piece& arranged) { launcher.write(arranged); });
  });
  return Inside::on_card(dtype, work.box.shape, std::move(result));
}

void fold_on_card(const Work& work, const std::vector<Block>& blocks, char* states) {
  PieceRunner runner{work, blocks};
  PendingStates pending{work.fold, states};
  for_each_piece(work, blocks, [&](const Piece& piece) {
    runner.run(piece, [&](cuda::Launcher& launcher, const Piece& arranged) {
      pending.add(arranged, launcher.fold(arranged));
    });
  });
  pending.merge();
}

std::optional<Block> copy_on_card(const Work& work, const std::vector<Block>& blocks) {
  const auto is_on_card = [](const Block& block) {
    return Inside::card(block) != nullptr && Inside::card(block)->device.is_on_gpu();
  };
  if (blocks.empty() || !only_copies(work) || !is_within_limits(work) || !std::ranges::all_of(blocks, is_on_card))
    return std::nullopt;
  std::optional<Block> result;
  WorkerCard::instance()->run_unreserved([&] { result = compute_on_card(work, blocks); });
  return result;
}

}  // namespace weft::detail::arrays
