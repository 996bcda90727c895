// Tasks that lend their GPU while they wait, and tasks that share one.

#include <atomic>
#include <set>

#include "tests/e2e/gpu_cluster/tasks.hpp"
#include "tests/e2e/support/queries.hpp"
#include "tests/e2e/support/waiting.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

namespace {

using Names = std::set<std::string>;

/// Returns the workers of the tree's nodes. Each node has a buffer that must be intact after its wait.
Names walk_on_gpus(int depth, std::uint32_t seed) {
  const Words own = make_words(1000, seed);
  Names workers{weft::this_task::worker_name()};
  if (depth != 0) {
    const weft::Client gpu = weft::get_client().with({.gpus = 1});
    for (const Names& below :
         gpu.gather({gpu.submit(walk_on_gpus, depth - 1, 2 * seed), gpu.submit(walk_on_gpus, depth - 1, 2 * seed + 1)}))
      workers.insert(below.begin(), below.end());
  }
  if (wrong_on_device(own, seed) != 0) throw std::runtime_error{"a buffer has changed"};
  return workers;
}
WEFT_TASK(walk_on_gpus);

/// Returns its stream once `count` such tasks are running at once.
std::uintptr_t meet_on_gpu(long index, long count, const e2e::Tally& arrivals) {
  const Words words = make_words(1000, static_cast<std::uint32_t>(index));
  arrivals.add();
  arrivals.await(count);
  if (wrong_on_device(words, static_cast<std::uint32_t>(index)) != 0) throw std::runtime_error{"a buffer has changed"};
  return reinterpret_cast<std::uintptr_t>(weft::this_task::stream());
}
WEFT_TASK(meet_on_gpu);

/// On its first try, waits for the others. Task 1 then breaks the GPU's context.
long share_with_culprit(long index, long count, const e2e::Tally& arrivals, const e2e::Tally& gate) {
  arrivals.add();
  if (weft::this_task::attempt() == 0) arrivals.await(count);
  if (index == 1) {
    launch_illegal_address(weft::this_task::stream());
    cudaStreamSynchronize(weft::this_task::stream());
    gate.add();
  }
  if (weft::this_task::attempt() == 0) gate.await();
  return static_cast<long>(wrong_on_device(make_words(1000, 1), 1)) + index;
}
WEFT_TASK(share_with_culprit);

/// Returns the most links of the chain that had started and not ended at one time.
long follow_on_gpu(const weft::Future<long>& previous) {
  static std::atomic<long> started{0};
  const long at_once = ++started;
  const long before = previous.get();
  --started;
  return std::max(at_once, before);
}
WEFT_TASK(follow_on_gpu);

constexpr std::uint64_t megabyte = 1'000'000;

}  // namespace

TEST_CASE("the tree walk with a GPU at every node runs on one GPU", "[gpu]") {
  if (!has_gpu()) return;
  CHECK(start({.gpus = "0"}).with({.gpus = 1}).submit(walk_on_gpus, 7, 1).get() == Names{"worker-0"});
}

TEST_CASE("a GPU task lends its GPU through a CPU task, and to a task that is not its child", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client client = start({.gpus = "0"});
  const weft::Client gpu = client.with({.gpus = 1});
  const auto through_cpu = [] {
    const auto on_cpu = [] { return weft::get_client().with({.gpus = 1}).submit(walk_on_gpus, 1, 1).get(); };
    return weft::get_client().submit(on_cpu).get();
  };
  CHECK(gpu.submit(through_cpu).get().size() == 1);

  const ScratchFolder folder;
  const e2e::Tally holding{folder.path() / "holding"};
  const auto signal = client.submit(
      [](const e2e::Tally& tally) {
        const weft::Seceded aside;
        tally.await();
      },
      holding);
  const auto wait_for_sibling = [](const weft::Future<Names>& sibling, const e2e::Tally& tally) {
    tally.add();
    return sibling.get();
  };
  CHECK(gpu.submit(wait_for_sibling, gpu.after(signal).submit(walk_on_gpus, 1, 1), holding).get().size() == 1);
}

TEST_CASE("a chain of GPU children runs from its start, so that few of them wait at once", "[gpu]") {
  if (!has_gpu()) return;
  const auto build_chain = [] {
    const weft::Client gpu = weft::get_client().with({.gpus = 1});
    weft::Future<long> last = gpu.submit([] { return 0L; });
    for (int i = 0; i < 200; ++i) last = gpu.submit(follow_on_gpu, last);
    return last.get();
  };
  CHECK(start({.gpus = "0"}).with({.gpus = 1}).submit(build_chain).get() < 10);
}

TEST_CASE("a GPU task that has seceded, and waits for its child outside weft, lends its GPU", "[gpu]") {
  if (!has_gpu()) return;
  const auto poll = [] {
    const auto child = weft::get_client().with({.gpus = 1}).submit(walk_on_gpus, 2, 1);
    const weft::Seceded aside;
    e2e::wait_until("the child has ended", [&] { return child.done(); });
    return child.get();
  };
  CHECK(start({.gpus = "0"}).with({.gpus = 1}).submit(poll).get().size() == 1);
}

TEST_CASE("a sticky error in a borrower is not the fault of the lender", "[gpu]") {
  if (!has_gpu()) return;
  const auto lender = [] {
    const auto culprit = [] { launch_illegal_address(weft::this_task::stream()); };
    return e2e::error_of<weft::TaskCrashed>(weft::get_client().with({.gpus = 1}).submit(culprit));
  };
  CHECK_THAT(start({.gpus = "0"}).with({.gpus = 1}).submit(lender).get(), ContainsSubstring("ILLEGAL_ADDRESS"));
}

TEST_CASE("tasks that declare gpu_memory share a GPU on streams of their own, as many as fit", "[gpu]") {
  if (!has_gpu()) return;
  const ScratchFolder folder;
  const e2e::Tally arrivals{folder.path() / "arrivals"};
  const weft::Client client = start({.nworkers = 1, .nthreads = 1, .gpus = "0", .device_memory_limit = "35MB"});
  const weft::Client shared = client.with({.gpu_memory = 10 * megabyte});
  const auto three = shared.map(meet_on_gpu, std::vector<long>{0, 1, 2}, 4, arrivals);
  const auto fourth = shared.submit(meet_on_gpu, 3, 5, arrivals);
  arrivals.await(3);
  e2e::reach_every_worker(client);
  CHECK(arrivals.count() == 3);
  arrivals.add();
  const std::vector<std::uintptr_t> streams = client.gather(three);
  CHECK(std::set(streams.begin(), streams.end()).size() == 3);
  CHECK_NOTHROW(fourth.get());
  CHECK_THAT(e2e::error_of<weft::Unschedulable>(client.with({.gpu_memory = 36 * megabyte}).submit(make_words, 1, 1)),
             ContainsSubstring("1 gpu with"));
}

TEST_CASE("a sticky error among tasks that share a GPU fails only the one that caused it", "[gpu]") {
  if (!has_gpu()) return;
  const ScratchFolder folder;
  const weft::Client shared = start({.nworkers = 1, .gpus = "0"}).with({.gpu_memory = megabyte});
  const auto tasks = shared.map(share_with_culprit, std::vector<long>{0, 1, 2}, 3,
                                e2e::Tally{folder.path() / "arrivals"}, e2e::Tally{folder.path() / "gate"});
  CHECK_THAT(e2e::error_of<weft::TaskCrashed>(tasks[1]), ContainsSubstring("ILLEGAL_ADDRESS"));
  CHECK(tasks[0].get() == 0);
  CHECK(tasks[2].get() == 2);
}

TEST_CASE("the tree walk with a GPU at every node spreads over four GPUs") {
  if (!on_fake_node("--count 4")) return;
  CHECK(start({.nworkers = 4}).with({.gpus = 1}).submit(walk_on_gpus, 8, 1).get().size() == 4);
}
