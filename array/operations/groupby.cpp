#include "array/operations/groupby.hpp"

#include <numeric>

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/gpu_execution.hpp"
#include "array/execution/tasks.hpp"
#include "array/graph/chunk_operation.hpp"
#include "array/operations/group_cuts.hpp"
#include "array/operations/loops.hpp"
#include "array/operations/merge_tree.hpp"

namespace weft::detail::arrays {
namespace {

/// A task takes pieces until it has this many rows for each of its groups, so that its states are small beside the
/// elements that it reads.
constexpr std::int64_t rows_per_group = 128;
constexpr std::size_t max_loops_per_task = 256;
/// A task holds all of its input blocks at once, whereas it reads files piece by piece.
constexpr double max_input_bytes = 0x1p25;
/// On a GPU each run of equal labels is a task, which needs this many rows and elements to be worth its overhead.
constexpr std::int64_t min_gpu_run_rows = 8, min_gpu_run_elements = 1 << 14;

/// What the two stages of one reduction share.
struct GroupPlan {
  GroupReduce reduce;
  GroupLayout layout;

  [[nodiscard]] std::int64_t axis() const { return reduce.groups->axis; }
};

/// A task whose result is the states of some groups.
struct Partial {
  TaskId task;
  GroupList groups;
};

/// Adds the tasks that reduce one cohort, within one chunk of the other axes.
class CohortPlanner {
 public:
  CohortPlanner(const GroupPlan& plan, const Node& input, Box box, ChunkPlanner& planner)
      : plan_{plan}, input_{input}, box_{std::move(box)}, shape_{box_.shape, plan.axis()}, planner_{planner} {}

  TaskId run(const Cohort& cohort) && {
    const AxisChunks& chunks = input_.grid[plan_.axis()];
    const auto are_apart = [&](const Piece& a, const Piece& b) {
      return a.stop != b.start || chunks.chunk_at(a.start) != chunks.chunk_at(b.start);
    };
    // Pieces are sized for a processor's cache. A GPU takes all neighbours in a chunk of the input at once.
    for (auto first = cohort.pieces.begin(), last = first; first != cohort.pieces.end(); first = last) {
      last = std::min(std::adjacent_find(first, cohort.pieces.end(), are_apart), cohort.pieces.end() - 1) + 1;
      if (const std::vector<std::int64_t> bounds = gpu_runs(first->start, (last - 1)->stop); bounds.empty())
        std::for_each(first, last, [&](const Piece& piece) { add_to_batch(piece); });
      else
        reduce_on_gpu(bounds);
    }
    finish_batch();
    const double bytes = state_bytes(cohort.groups.size());
    const std::size_t fan_in = bytes > max_input_bytes / 2 ? 2 : fan_in_for(bytes);
    const std::vector<Partial> last =
        merge_in_groups(std::move(partials_), fan_in, [&](const std::vector<Partial>& parts) { return merge(parts); });
    return last.size() == 1 ? last[0].task : merge(last).task;
  }

 private:
  /// The pieces that one task on a processor will reduce.
  struct Batch {
    std::vector<FusedLoop> loops{};
    std::vector<const Piece*> pieces{};
    GroupList groups{};
    std::int64_t rows = 0;
    double input_bytes = 0;
  };

  [[nodiscard]] Reduction reduction() const { return plan_.reduce.reduction; }
  [[nodiscard]] std::int64_t row_elements() const { return shape_.outer * shape_.inner; }
  [[nodiscard]] double state_bytes(std::size_t groups) const {
    return static_cast<double>(row_elements()) * static_cast<double>(groups * state_size(reduction()));
  }

  void add_to_batch(const Piece& piece) {
    const DType wide = input_type_of(reduction());
    const DType dtype =
        input_.dtype == DType::float32 && wide == DType::float64 && shape_.inner > 1 ? input_.dtype : wide;
    const Box box = with_range(box_, plan_.axis(), piece.start, piece.stop);
    FusedLoop loop = planner_.loop(input_, box, dtype);
    const double input_bytes = loop.inputs.empty() ? 0 : bytes_in(box.shape, input_.dtype);
    if (batch_.input_bytes + input_bytes > max_input_bytes) finish_batch();
    batch_.loops.push_back(std::move(loop));
    batch_.pieces.push_back(&piece);
    unite(batch_.groups, piece.groups);
    batch_.rows += piece.stop - piece.start;
    batch_.input_bytes += input_bytes;
    if (batch_.rows >= std::max(input_.grid[plan_.axis()].longest(), rows_per_group * std::ssize(batch_.groups)) ||
        batch_.loops.size() == max_loops_per_task)
      finish_batch();
  }

  void finish_batch() {
    if (batch_.loops.empty()) return;
    Batch batch = std::exchange(batch_, {});
    TaskRequest request{inputs_of(batch.loops), state_bytes(batch.groups.size())};
    request.is_checkpointed = true;
    GroupList groups = batch.groups;
    const auto submit = [&plan = plan_, batch = std::move(batch)](const Client& client, const auto& blocks) {
      GroupSpec spec{plan.reduce.reduction, plan.axis(), std::ssize(batch.groups), loops_of(batch.loops)};
      spec.groups.reserve(batch.rows);
      for (const Piece* piece : batch.pieces) {
        for (std::int64_t row = piece->start; row < piece->stop; ++row) {
          const auto place = std::ranges::lower_bound(batch.groups, plan.reduce.groups->of_row[row]);
          spec.groups.push_back(static_cast<std::int32_t>(place - batch.groups.begin()));
        }
      }
      return client.submit(reduce_groups_of, spec, blocks);
    };
    partials_.push_back({planner_.add(std::move(request), submit), std::move(groups)});
  }

  /// The bounds of the runs of equal labels among some rows, or none if the rows are for a processor.
  [[nodiscard]] std::vector<std::int64_t> gpu_runs(std::int64_t start, std::int64_t stop) const {
    if (!planner_.uses_gpus()) return {};
    const GroupList& groups = plan_.reduce.groups->of_row;
    const std::int64_t rows = stop - start;
    // A few runs cost little however short they are in elements.
    const std::int64_t max_runs =
        std::min(rows / min_gpu_run_rows, std::max<std::int64_t>(16, rows * row_elements() / min_gpu_run_elements));
    std::vector<std::int64_t> bounds{start};
    for (std::int64_t row = start + 1; row <= stop; ++row) {
      if (row < stop && groups[row] == groups[row - 1]) continue;
      if (std::ssize(bounds) > max_runs) return {};
      bounds.push_back(row);
    }
    return bounds;
  }

  /// Each run is an ordinary reduction. Several runs share one task that computes their rows, which are then read once.
  void reduce_on_gpu(const std::vector<std::int64_t>& bounds) {
    const std::int64_t axis = plan_.axis(), start = bounds.front();
    const GroupList& groups = plan_.reduce.groups->of_row;
    const Box box = with_range(box_, axis, start, bounds.back());
    if (bounds.size() == 2) {
      partials_.push_back({planner_.reduce(input_, box, reduction(), {axis}, std::nullopt), {groups[start]}});
      return;
    }
    const DType dtype = input_.dtype, wide = input_type_of(reduction());
    const TaskId elements = planner_.compute(input_, box, dtype);
    const Box whole{repeated(box.shape.size(), 0), box.shape};
    for (std::size_t run = 0; run + 1 < bounds.size(); ++run) {
      ChunkSpec spec =
          copy_spec(dtype, box.shape, with_range(whole, axis, bounds[run] - start, bounds[run + 1] - start));
      if (dtype != wide) spec.program = {{spec.program.steps[0], {Op::cast, dtype, wide, 1}}, spec.program.leaves, 2};
      spec.reduction = reduction();
      spec.reduced = {axis};
      const TaskId task = planner_.add(
          {.inputs = {elements},
           .result_bytes = state_bytes(1),
           .uses_gpu = can_run_on_gpu(spec),
           .is_checkpointed = true},
          [spec](const Client& client, const auto& blocks) { return client.submit(reduce_chunk, spec, blocks); });
      partials_.push_back({task, {groups[bounds[run]]}});
    }
  }

  Partial merge(const std::vector<Partial>& parts) {
    GroupMerge spec{reduction(), row_elements()};
    TaskRequest request{.is_checkpointed = true};
    for (const Partial& part : parts) {
      request.inputs.push_back(part.task);
      spec.input_groups.push_back(part.groups);
      unite(spec.groups, part.groups);
    }
    request.result_bytes = state_bytes(spec.groups.size());
    return {planner_.add(
                std::move(request),
                [spec](const Client& client, const auto& states) { return client.submit(merge_groups, spec, states); }),
            spec.groups};
  }

  const GroupPlan& plan_;
  const Node& input_;
  Box box_;
  AroundAxis shape_;
  ChunkPlanner& planner_;
  Batch batch_;
  std::vector<Partial> partials_;
};

/// The first stage. Each of its chunks is not elements, but the states of one cohort.
class ReduceCohorts final : public ChunkOperation {
 public:
  explicit ReduceCohorts(std::shared_ptr<const GroupPlan> plan) : plan_{std::move(plan)} {}

  [[nodiscard]] bool reads_out_of_order() const override { return true; }

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    return CohortPlanner{*plan_, *node.inputs[0], box_of(node.grid, index), planner}.run(
        plan_->layout.cohorts[index[plan_->axis()]]);
  }

 private:
  std::shared_ptr<const GroupPlan> plan_;
};

/// The second stage, which makes each chunk of the result from the cohorts that have its groups.
class FinalizeGroups final : public ChunkOperation {
 public:
  explicit FinalizeGroups(std::shared_ptr<const GroupPlan> plan) : plan_{std::move(plan)} {}

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const std::int64_t axis = plan_->axis();
    TaskRequest request{.result_bytes = bytes_in(box_of(node.grid, index).shape, node.dtype), .is_checkpointed = true};
    Shape source = index;
    for (const std::int64_t cohort : plan_->layout.cohorts_of_chunk[index[axis]]) {
      source[axis] = cohort;
      request.inputs.push_back(planner.chunk(*node.inputs[0], source));
    }
    return planner.add(
        std::move(request), [&plan = *plan_, &node, index, axis](const Client& client, const auto& states) {
          const Box box = box_of(node.grid, index);
          const std::int64_t count = box.shape[axis];
          GroupMerge merge{plan.reduce.reduction, element_count(box.shape) / count, GroupList(count)};
          std::iota(merge.groups.begin(), merge.groups.end(), static_cast<std::int32_t>(box.start[axis]));
          for (const std::int64_t cohort : plan.layout.cohorts_of_chunk[index[axis]])
            merge.input_groups.push_back(plan.layout.cohorts[cohort].groups);
          const auto divisors = plan.reduce.divisors.begin() + box.start[axis];
          return client.submit(finalize_groups, merge, Finalizer{node.dtype, box.shape, 1, plan.reduce.takes_sqrt},
                               axis, std::vector<double>(divisors, divisors + count), states);
        });
  }

 private:
  std::shared_ptr<const GroupPlan> plan_;
};

}  // namespace

array::Array reduce_by_group(const array::Array& x, GroupReduce operation, DType dtype) {
  const NodePtr& input = ArrayAccess::node(x);
  const Groups& groups = *operation.groups;
  operation.divisors.resize(groups.labels.size(), 1);
  Grid grid = input->grid;
  grid[groups.axis] = AxisChunks::whole(1);
  const std::int64_t row_elements = std::max<std::int64_t>(1, static_cast<std::int64_t>(largest_chunk(grid)));
  GroupLayout layout =
      lay_out_groups(groups, cuts_of(*input, groups.axis), row_elements, state_size(operation.reduction));
  grid[groups.axis] = AxisChunks::regular(std::ssize(groups.labels), layout.groups_per_chunk);

  const auto plan = std::make_shared<const GroupPlan>(GroupPlan{std::move(operation), std::move(layout)});
  const array::Array cohorts = make_array(std::make_shared<ReduceCohorts>(plan), dtype, grid, {input});
  return make_array(std::make_shared<FinalizeGroups>(plan), dtype, std::move(grid), {ArrayAccess::node(cohorts)});
}

}  // namespace weft::detail::arrays
