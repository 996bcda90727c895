#include <algorithm>
#include <set>
#include <sstream>

#include "common/base/text.hpp"
#include "common/os/allocation.hpp"
#include "tests/e2e/slurm_jobs/private_slurm.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;

namespace {

struct Rank {
  std::string launcher;
  int rank = 0;
  int size = 0;
  int local_rank = 0;
  int ranks_on_node = 0;
  std::string run_key;
  int cpus = 0;
  int mib = 0;
  int seconds_left = 0;
};

/// Parses the lines that the probe program printed, and sorts them by rank.
std::vector<Rank> ranks_in(const std::string& output) {
  std::istringstream text{output};
  std::vector<Rank> ranks;
  for (Rank r; text >> r.launcher >> r.rank >> r.size >> r.local_rank >> r.ranks_on_node >> r.run_key >> r.cpus >>
               r.mib >> r.seconds_left;) {
    ranks.push_back(r);
  }
  std::sort(ranks.begin(), ranks.end(), [](const Rank& a, const Rank& b) { return a.rank < b.rank; });
  return ranks;
}

void run_job(const ScratchFolder& folder, const std::string& options, const std::string& script) {
  folder.write_script("job", "probe='" LAUNCH_PROBE "'\n" + script + "\ntouch finished");
  // This loop is faster than sbatch --wait, which polls only every few seconds.
  shell("sbatch -p shared " + options + " job && until [ -e finished ]; do sleep 0.05; done", folder.path());
}

}  // namespace

TEST_CASE("ranks of srun and mpirun on two nodes know their ranks and share a key that no other launch has") {
  if (rerun_in_private_slurm()) return;
  const ScratchFolder folder;
  run_job(folder, "-N2 -n3 --mem=600 -t 10", R"("$probe" > direct
srun "$probe" > srun1; srun "$probe" > srun2; mpirun "$probe" > mpirun1; mpirun "$probe" > mpirun2)");

  std::set<std::string> keys;
  for (const std::string launch : {"srun1", "srun2", "mpirun1", "mpirun2"}) {
    CAPTURE(launch, folder.read(launch), folder.read("slurm-1.out"));
    const std::vector<Rank> ranks = ranks_in(folder.read(launch));
    REQUIRE(ranks.size() == 3);
    CHECK(keys.insert(ranks[0].run_key).second);
    for (int i = 0; i < 3; ++i) {
      CHECK(launch.starts_with(ranks[i].launcher));
      CHECK(ranks[i].rank == i);
      CHECK(ranks[i].size == 3);
      CHECK(ranks[i].local_rank == i % 2);
      CHECK(ranks[i].ranks_on_node == (i < 2 ? 2 : 1));
      CHECK(ranks[i].run_key == ranks[0].run_key);
      CHECK(ranks[i].cpus == 1);
      CHECK(ranks[i].mib == (i < 2 ? 300 : 600));
      CHECK((ranks[i].seconds_left > 500 && ranks[i].seconds_left <= 600));
    }
  }
  const Rank direct = ranks_in(folder.read("direct")).at(0);
  CHECK(direct.launcher == "direct");
  CHECK(direct.size == 1);
  CHECK(direct.cpus == std::min(detect_allocation().cpus, 2));
  CHECK(direct.mib == 600);
}

TEST_CASE("a rank gets back the CPUs that mpirun's default binding took") {
  if (rerun_in_private_slurm()) return;
  const ScratchFolder folder;
  const int cpus = std::min(detect_allocation().cpus, 4);
  run_job(folder, "-n1 -c4", R"(mpirun "$probe" > default; mpirun --bind-to hwthread "$probe" > chosen)");
  CHECK(ranks_in(folder.read("default")).at(0).cpus == cpus);
  CHECK(ranks_in(folder.read("chosen")).at(0).cpus == 1);
}

TEST_CASE("under salloc a program is refused with an srun line that works") {
  if (rerun_in_private_slurm()) return;
  const std::string refusal = shell("salloc -p shared -n2 -c2 '" LAUNCH_PROBE "' 'an argument'");
  CHECK_THAT(refusal, ContainsSubstring("login node") && ContainsSubstring("srun --cpus-per-task=2 ") &&
                          ContainsSubstring(" 'an argument'"));
  CHECK(ranks_in(shell("salloc -p shared -n2 -c2 " + split(refusal, '\n').back())).size() == 2);
}
