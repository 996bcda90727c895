#include "array/cuda/execution.hpp"

#include "array/block_bytes.hpp"
#include "array/cuda/interpreter.hpp"
#include "array/cuda/interpreter_image.hpp"
#include "array/cuda/kernel_cache.hpp"
#include "array/inside.hpp"
#include "array/states.hpp"
#include "worker/gpu_tasks/worker_card.hpp"

namespace weft::detail::arrays {
namespace {

/// A reduction leaves its pieces' states on the GPU, so that it need not wait between launches, up to this much.
constexpr std::size_t max_pending_state_bytes = std::size_t{64} << 20;

cuda::KernelCache& kernel_cache() {
  static auto* const cache = new cuda::KernelCache{WorkerCard::instance()->compiler()};  // Like the GPU, for good.
  return *cache;
}

std::size_t bytes_in(const Block& block) { return block.size() * size_of(block.dtype()); }

/// Roughly what the work has on the GPU at one time. A block that several leaves read counts for each of them.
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
    Piece kept{.shape = piece.shape, .result = piece.result};
    for (std::size_t axis = 0; axis < kept.shape.size(); ++axis) {
      if (kept.result.strides[axis] == 0) kept.shape[axis] = 1;
    }
    join_axes(kept);
    bytes_ += states.size();
    pending_.push_back({std::move(kept.shape), std::move(kept.result), std::move(states)});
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
        Shape rows = piece.shape, index = repeated(rows.size(), 0);
        const std::int64_t length = std::exchange(rows.back(), 1), stride = piece.place.strides.back();
        do {
          State* const row = first + dot(index, piece.place.strides);
          for (std::int64_t i = 0; i < length; ++i) row[i * stride].merge(*next++);
        } while (advance(index, rows));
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

}  // namespace

// The limits are the interpreter's, without which a kernel could be neither checked nor replaced.
bool suits_card(const Work& work) {
  // It fails for a negative exponent, and a kernel has no way to say so.
  const bool has_integer_power = std::ranges::any_of(
      work.program.steps, [](const Step& step) { return step.op == Op::power && step.type < DType::float32; });
  return interpreter::image() != nullptr && count_of(work.box.shape) != 0 && !has_integer_power &&
         work.program.registers <= interpreter::max_registers &&
         std::ranges::count_if(work.box.shape, [](std::int64_t length) { return length > 1; }) <= interpreter::max_axes;
}

bool only_copies(const Program& program) { return program.steps.size() == 1 && program.steps[0].op == Op::load; }

bool runs_on_card(const Work& work, const std::vector<Block>& blocks) {
  const GpuTask* const task = GpuTask::current();
  if (task == nullptr || !suits_card(work)) return false;
  return work.fold != Fold::none || !only_copies(work.program) || gpu_bytes_of(work, blocks) <= task->memory_budget();
}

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

}  // namespace weft::detail::arrays
