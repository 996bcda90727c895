// Task Bench's patterns in StarPU with its MPI layer. Both ranks insert every task, and StarPU infers the transfers.

#include <sched.h>
#include <starpu_mpi.h>

#include <array>

#include "bench/peers/two_ranks.hpp"

namespace bench {
namespace {

struct Arguments {
  long point;
  long rounds;
  std::size_t input_count;
};

// The first buffer is the result, and the others are the inputs.
void run_point(void** buffers, void* packed) {
  Arguments arguments{};
  starpu_codelet_unpack_args(packed, &arguments);
  const auto variable = [&](std::size_t i) -> std::uint64_t& {
    return *reinterpret_cast<std::uint64_t*>(STARPU_VARIABLE_GET_PTR(buffers[i]));  // NOLINT(performance-no-int-to-ptr)
  };
  thread_local Row inputs;
  inputs.clear();
  for (std::size_t i = 1; i <= arguments.input_count; ++i) inputs.push_back(variable(i));
  variable(0) = compute_point(inputs, arguments.point, arguments.rounds);
}

// Two rows of variables, which the steps write in turn. They are registered once, outside the timed part.
class Graph {
 public:
  explicit Graph(const Pattern& pattern) : pattern_{pattern}, values_(2 * pattern.width()), handles_(values_.size()) {
    starpu_codelet_init(&codelet_);
    codelet_.cpu_funcs[0] = run_point;
    codelet_.nbuffers = STARPU_VARIABLE_NBUFFERS;
    for (long i = 0; i < std::ssize(values_); ++i) {
      const int owner = owner_of(pattern, i % pattern.width());
      const bool is_own = owner == own_rank();
      starpu_variable_data_register(&handles_[i], is_own ? STARPU_MAIN_RAM : -1,
                                    is_own ? reinterpret_cast<std::uintptr_t>(&values_[i]) : 0, sizeof(std::uint64_t));
      starpu_mpi_data_register(handles_[i], i, owner);
    }
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    for (starpu_data_handle_t handle : handles_) starpu_data_unregister(handle);
  }

  Row compute(long steps, long rounds) {
    std::vector<starpu_data_descr> data;
    for (long step = 0; step < steps; ++step) {
      for (long point = 0; point < pattern_.width(); ++point) {
        data = {{handles_[index(step, point)], STARPU_W}};
        for (const long from : pattern_.inputs(step, point))
          data.push_back({handles_[index(step - 1, from)], STARPU_R});
        Arguments arguments{point, rounds, data.size() - 1};
        starpu_mpi_task_insert(MPI_COMM_WORLD, &codelet_, STARPU_DATA_MODE_ARRAY, data.data(),
                               static_cast<int>(data.size()), STARPU_VALUE, &arguments, sizeof arguments, 0);
      }
    }
    starpu_mpi_wait_for_all(MPI_COMM_WORLD);
    const auto first = values_.begin() + index(steps - 1, 0);
    Row row{first, first + pattern_.width()};
    share_halves(row);
    return row;
  }

 private:
  [[nodiscard]] long index(long step, long point) const { return step % 2 * pattern_.width() + point; }

  const Pattern& pattern_;
  Row values_;
  std::vector<starpu_data_handle_t> handles_;
  starpu_codelet codelet_{};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const bench::Pattern pattern = bench::pattern_from(argc, argv);
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  if (starpu_mpi_init_conf(&argc, &argv, 0, MPI_COMM_WORLD, nullptr) != 0) return 1;
  // An idle worker would otherwise spin through its time slice, on the core that the rank's MPI thread needs.
  starpu_idle_hook_register([](void*) -> unsigned { return ::sched_yield(), 1; }, nullptr);
  bench::Granularity found;
  {
    bench::Graph graph{pattern};
    found = bench::measure_granularity(
        pattern, [&](long steps, long rounds) { return graph.compute(steps, rounds); }, bench::first_ranks);
  }
  const int status = bench::own_rank() == 0 ? bench::print_report("starpu", found) : 0;
  starpu_mpi_shutdown();
  MPI_Finalize();
  return status;
}
