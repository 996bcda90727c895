// Actors that keep a GPU, and memory on it.

#include <csignal>

#include "tests/e2e/gpu_cluster/tasks.hpp"
#include "tests/e2e/support/waiting.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

namespace {

/// Returns the number of wrong words, which is zero.
std::uint64_t check_own_words() { return wrong_on_device(make_words(1000, 9), 9); }
WEFT_TASK(check_own_words);

weft::Future<std::uint64_t> submit_to_gpu() { return weft::get_client().with({.gpus = 1}).submit(check_own_words); }

/// The methods that return a number return that of the wrong words.
struct Model {
  Model() = default;
  explicit Model(std::uint32_t first_seed) : words{make_words(mebiword, first_seed)} {}

  void refill(std::uint32_t seed) { launch_fill(words.data(), {mebiword, seed, 1}, 256, weft::this_task::stream()); }
  [[nodiscard]] std::uint64_t check(std::uint32_t seed) const { return wrong_on_device(words, seed); }
  [[nodiscard]] const Words& weights() const { return words; }

  [[nodiscard]] std::uint64_t check_after_child(std::uint32_t seed) const {
    const std::uint64_t in_child = submit_to_gpu().get();
    return in_child + check(seed);
  }
  [[nodiscard]] std::uint64_t poll_child() const {
    const auto child = submit_to_gpu();
    const weft::Seceded aside;
    e2e::wait_until("the child has ended", [&] { return child.done(); });
    return child.get();
  }
  /// The child waits for a child of its own, and for a later call of the actor.
  [[nodiscard]] weft::Future<std::uint64_t> return_child(const weft::Actor<Model>& self, std::uint32_t seed) const {
    const auto child = [](const weft::Actor<Model>& model, std::uint32_t expected) {
      const std::uint64_t in_grandchild = submit_to_gpu().get();
      return in_grandchild + model.call(&Model::check, expected).get();
    };
    return weft::get_client().with({.gpus = 1}).submit(child, self, seed);
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(words);
  }

  Words words;
};
WEFT_TASK(Model::refill);
WEFT_TASK(Model::check);
WEFT_TASK(Model::weights);
WEFT_TASK(Model::check_after_child);
WEFT_TASK(Model::poll_child);
WEFT_TASK(Model::return_child);

}  // namespace

TEST_CASE("an actor keeps a buffer across its calls, and its GPU from other tasks and actors", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client client = start({.gpus = "0"});
  const weft::Client gpu = client.with({.gpus = 1});
  auto model = gpu.actor<Model>(1);
  CHECK(model.call(&Model::check, 1).get() == 0);
  const auto task = gpu.submit(check_own_words);
  const auto second = gpu.actor<Model>(3).call(&Model::check, 3);
  const auto earlier_weights = model.call(&Model::weights);
  static_cast<void>(model.call(&Model::refill, 2));
  CHECK(model.call(&Model::check, 2).get() == 0);
  CHECK(wrong_words(earlier_weights.get().to_host(), 1) == 0);
  CHECK_FALSE((task.done() || second.done()));
  model = {};
  CHECK(task.get() + second.get() == 0);
}

TEST_CASE("actors with gpu_memory share a GPU with each other and with tasks", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client part = start({.gpus = "0"}).with({.gpu_memory = 10'000'000});
  const std::vector models{part.actor<Model>(1), part.actor<Model>(2)};
  CHECK(models[0].call(&Model::check, 1).get() + models[1].call(&Model::check, 2).get() == 0);
  CHECK(part.submit(check_own_words).get() == 0);
}

TEST_CASE("a call lends its actor's GPU to a child that it waits for, polls or returns", "[gpu]") {
  if (!has_gpu()) return;
  const weft::Client gpu = start({.gpus = "0"}).with({.gpus = 1});
  const auto model = gpu.actor<Model>(1);
  CHECK(model.call(&Model::check_after_child, 1).get() == 0);
  CHECK(model.call(&Model::poll_child).get() == 0);
  const auto returned = model.call(&Model::return_child, model, 1);
  REQUIRE(returned.wait_for(e2e::connect_timeout));
  CHECK(returned.get() == 0);
}

TEST_CASE("an actor's DeviceBuffer moves with it when its worker drains") {
  if (!on_fake_node("--count 1")) return;
  using namespace weft::detail;
  const ScratchFolder folder;
  const std::string file = folder.path() / "cluster.json";
  const pid_t scheduler =
      spawn({PROGRAMS "/weft", {"weft", "scheduler", "--scheduler-file", file, "--host", "127.0.0.1"}});
  {
    const weft::Client client = start({.scheduler_file = file});
    const auto model = client.with({.gpus = 1}).actor<Model>(0);
    for (const std::uint32_t seed : {0, 1}) {
      const pid_t worker = spawn({PROGRAMS "/weft", {"weft", "worker", "--scheduler-file", file}});
      CHECK(model.call(&Model::check, seed).get() == 0);
      model.call(&Model::refill, seed + 1).get();
      ::kill(worker, SIGTERM);
      CHECK(wait_for_exit(worker) == 0);
    }
  }
  ::kill(scheduler, SIGTERM);
  CHECK(wait_for_exit(scheduler) == 0);
}
