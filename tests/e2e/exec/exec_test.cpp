// weft::exec, on real clusters.

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "bench/process_tree.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

weft::ExecResult shell(const std::string& script) { return weft::exec({"sh", "-c", script}); }
WEFT_TASK(shell);

/// Returns a script whose processes try to escape from their parent in every way that needs no privilege. Each process
/// adds its pid to `pids`.
std::string tree(const Tally& pids) {
  return "export MEMBER='trap \"\" TERM; echo $$ >>" + pids.path + "; exec sleep 600'\n" + R"(
    sh -c "$MEMBER" &
    setsid sh -c "$MEMBER" &
    (setsid env -i sh -c "$MEMBER" <&- >&- 2>&- &)
  )";
}
constexpr long tree_size = 3;

void await_end_of_tree(const Tally& pids) {
  for (long member = 1; member <= tree_size; ++member) await_end_of(pids.adder(member));
}

TEST_CASE_METHOD(Sandbox, "a program gets its words and variables and folder and input") {
  std::filesystem::create_directory(path("sub folder"));
  write_file(path("sub folder/tool"),
             "#!/bin/sh\nprintf '%s|' \"$@\" \"$ONE\" \"${HOME-none}\" \"${PWD##*/}\"; cat; echo oh >&2");
  std::filesystem::permissions(path("sub folder/tool"), std::filesystem::perms::owner_all);
  const auto task = [](const std::string& folder) {
    return weft::exec(
        {"./tool", "a b", "", "$HOME;*"},
        {.environment = {{"ONE", "1=\n"}, {"HOME", std::nullopt}}, .folder = folder, .input = {"x\0y", 3}});
  };
  const weft::ExecResult result = local_cluster(1, 1).submit(task, path("sub folder")).get();
  CHECK(result.output == std::string{"a b||$HOME;*|1=\n|none|sub folder|x"} + '\0' + 'y');
  CHECK(result.errors == "oh\n");
  CHECK((result.status == 0 && !result.truncated));
}

TEST_CASE_METHOD(Sandbox, "output is bounded or goes to files and large input cannot deadlock") {
  const std::string large_input(3 * mebibyte, 'x');
  CHECK(weft::exec({"cat"}, {.input = large_input}).output == large_input);
  CHECK(weft::exec({"true"}, {.input = large_input}).status == 0);
  const weft::ExecResult bounded = weft::exec({"seq", "500000"}, {.output_limit = 14});
  CHECK(bounded.output == "499999\n500000\n");
  CHECK(bounded.truncated);

  write_file(path("in"), "one\n");
  write_file(path("both"), "from an earlier try, and longer");
  const weft::ExecOptions files{.folder = path(""), .input_file = "in", .output_file = "both", .errors_file = "./both"};
  CHECK_THROWS_WITH(weft::exec({"sh", "-c", "cat; echo two >&2; echo three; exit 1"}, files),
                    ContainsSubstring("two\nthree"));
  CHECK(read_file(path("both")) == "one\ntwo\nthree\n");
  CHECK_THROWS_WITH(weft::exec({"sort"}, {.input_file = path("in"), .output_file = path("in")}),
                    ContainsSubstring("erase"));
  CHECK(read_file(path("in")) == "one\n");
}

TEST_CASE_METHOD(Sandbox, "a failure gives the status and the end of the standard error") {
  const std::string error = error_of<weft::TaskFailed>(local_cluster(1, 1).submit(shell, "seq 100000 >&2; exit 3"));
  CHECK_THAT(error, ContainsSubstring("exited with status 3") && ContainsSubstring("with:\n99981\n") &&
                        ContainsSubstring("99999\n100000"));
  const weft::ExecResult killed = weft::exec({"sh", "-c", "kill -SEGV $$"}, {.check = false});
  CHECK((killed.signal == SIGSEGV && killed.status == 128 + SIGSEGV));
  CHECK(weft::exec({"sh", "-c", "kill 0"}, {.check = false}).signal == SIGTERM);
}

TEST_CASE_METHOD(Sandbox, "what cannot be run is refused with the reason") {
  CHECK_THROWS_WITH(weft::exec({}), ContainsSubstring("no program"));
  CHECK_THROWS_WITH(weft::exec({"no-such-tool"}, {.check = false}), ContainsSubstring("no folder of PATH"));
  CHECK_THROWS_WITH(weft::exec({"true"}, {.folder = path("absent")}), ContainsSubstring(path("absent")));
  CHECK_THROWS_WITH(weft::exec({"true"}, {.input_file = path("absent")}), ContainsSubstring("input_file"));
  CHECK_THROWS_WITH(weft::exec({"true", std::string(1, '\0')}), ContainsSubstring("zero byte"));
  CHECK_THROWS_WITH(weft::exec({"true", std::string(4 * mebibyte, 'x')}), ContainsSubstring("too long"));
  CHECK_THROWS_WITH(weft::exec({"true"}, {.environment = {{"A=B", "1"}}}), ContainsSubstring("'='"));
  write_file(path("script"), "echo hello\n");
  std::filesystem::permissions(path("script"), std::filesystem::perms::owner_all);
  CHECK_THROWS_WITH(weft::exec({path("script")}), ContainsSubstring("#! line"));
  CHECK_THROWS_WITH(weft::exec({"true"}, {.timeout = 0s}), ContainsSubstring("timeout"));
}

TEST_CASE_METHOD(Sandbox, "a program has the cores and GPU of its task but is no worker or rank") {
  const auto task = [] {
    for (const char* name :
         {"SLURM_PROCID", "SLURM_STEP_ID", "PMIX_RANK", "PMI_FD", "OMPI_COMM_WORLD_RANK", "WEFT_SCHEDULER_FILE"})
      ::setenv(name, "hidden", 1);
    for (const char* name : {"SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "OMPI_MCA_btl"}) ::setenv(name, "kept", 1);
    ::unsetenv("OMP_NUM_THREADS");
    const std::string variables = weft::exec({"env"}).output;
    const int cpu = ::sched_getcpu();
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    ::sched_setaffinity(0, sizeof one, &one);
    return std::tuple{variables, cpu, shell("grep Cpus_allowed_list /proc/self/status; ls /proc/$$/fd; true").output};
  };
  const auto [variables, cpu, process] = local_cluster(1, 3).with({.cpus = 3}).submit(task).get();
  CHECK_THAT(variables, !ContainsSubstring("=hidden") && !ContainsSubstring("\nWEFT_"));
  for (const char* line :
       {"SLURM_JOB_ID=kept", "CUDA_VISIBLE_DEVICES=kept", "OMPI_MCA_btl=kept", "OMP_NUM_THREADS=3\n"})
    CHECK_THAT(variables, ContainsSubstring(line));
  CHECK(process == "Cpus_allowed_list:\t" + std::to_string(cpu) + "\n0\n1\n2\n");
}

TEST_CASE_METHOD(Sandbox, "cancelling ends the whole tree and spares the worker and its other commands") {
  const weft::Client client = local_cluster(1, 2);
  const pid_t worker = worker_pid(client, "w");
  const Tally pids = tally("pids");
  const auto neighbour = client.submit(shell, "until [ -e " + path("gate") + " ]; do sleep 0.02; done; echo well");
  const auto cancelled = client.submit(shell, "trap 'echo >" + path("cleaned") + "' TERM\n" + tree(pids) + "wait");
  pids.await(tree_size);
  cancelled.cancel();
  await_end_of_tree(pids);
  CHECK(tally("cleaned").count() == 1);
  tally("gate").add();
  CHECK(neighbour.get().output == "well\n");
  CHECK(client.with({.cpus = 2}).submit(shell, "echo again").get().output == "again\n");
  CHECK(worker_pid(client, "w") == worker);
}

TEST_CASE_METHOD(Sandbox, "a timeout ends the whole tree") {
  const Tally pids = tally("pids");
  const std::string script = tree(pids) + "echo stuck >&2; wait";
  if (GENERATE(true, false)) {
    CHECK_THROWS_AS(local_cluster(1, 1).with({.timeout = 1s}).submit(shell, script).get(), weft::TimedOut);
  } else {
    CHECK_THROWS_WITH(weft::exec({"sh", "-c", script}, {.timeout = 1s}),
                      ContainsSubstring("timed out after 1 s") && ContainsSubstring("with:\nstuck"));
    CHECK(descendants().empty());
  }
  await_end_of_tree(pids);
}

TEST_CASE_METHOD(Sandbox, "a worker that is killed takes the whole tree along and the task runs again") {
  const weft::Client client = local_cluster(1, 1);
  const Tally pids = tally("pids");
  const auto future = client.submit(shell, "[ -e " + pids.path + " ] && exit\n" + tree(pids) + "wait");
  pids.await(tree_size);
  send_signal(worker_pid(client, "w"), SIGKILL);
  await_end_of_tree(pids);
  CHECK(future.get().status == 0);
}

TEST_CASE_METHOD(Sandbox, "what a program leaves running gets a moment and is then ended with a note") {
  const Tally pids = tally("pids");
  const std::string all_there = "until [ \"$(cat " + pids.path + " | wc -l)\" = 3 ]; do sleep 0.01; done 2>/dev/null\n";
  const weft::ExecResult result = shell(tree(pids) + all_there + "echo late | cat &");
  CHECK(result.output == "late\n");
  CHECK_THAT(result.errors, ContainsSubstring("ended 3 processes"));
  CHECK(descendants().empty());
}

TEST_CASE_METHOD(Sandbox,
                 "a command that is signalled with its whole job starts again but one that is signalled alone fails") {
  const weft::Client client = local_cluster(1, 1);
  const Tally pids = tally("pids");
  const auto future =
      client.submit(shell, "[ -e " + pids.path + " ] && exit; echo $$ >" + pids.path + "; exec sleep 600");
  const pid_t command = pids.adder();
  const pid_t subreaper = bench::process_state(command).value().parent;
  const int signal_for_subreaper = GENERATE(0, SIGTERM, SIGKILL);
  if (signal_for_subreaper != 0) send_signal(subreaper, signal_for_subreaper);
  if (signal_for_subreaper != SIGKILL) send_signal(command, SIGTERM);
  if (signal_for_subreaper == SIGTERM)
    CHECK(future.get().status == 0);
  else
    CHECK_THAT(error_of<weft::TaskFailed>(future),
               ContainsSubstring(signal_for_subreaper == 0 ? "killed by SIGTERM" : "weft-subreaper"));
  await_end_of(command);
  CHECK(client.submit(shell, "echo next").get().output == "next\n");
}

TEST_CASE_METHOD(Sandbox,
                 "a command that dies of its job's signal before its worker gets it runs again without a retry") {
  // Slurm may signal children before their parents, and pause between any two.
  enum class First { command, child_of_shell, subreaper };
  const auto [signal, first, trap] = GENERATE(table<int, First, std::string>({
      {SIGTERM, First::command, ""},
      {SIGTERM, First::child_of_shell, ""},
      {SIGTERM, First::command, "trap 'kill $!; exit 1' TERM; "},
      {SIGKILL, First::command, ""},
      {SIGKILL, First::child_of_shell, ""},
      {SIGKILL, First::subreaper, ""},
  }));
  CAPTURE(signal, first, trap);
  const weft::Client client = local_cluster(1, 1);
  const pid_t worker = worker_pid(client, "w");
  const Tally pids = tally("pids");
  const bool has_child = first == First::child_of_shell || !trap.empty();
  const auto future = client.submit(shell, "[ -e " + pids.path + " ] && exec echo again; " + trap +
                                               (has_child ? "sleep 600 & " : "") + "echo $$ >" + pids.path + "; " +
                                               (has_child ? "echo $! >>" + pids.path + "; wait $!" : "exec sleep 600"));
  const pid_t command = pids.adder();
  const pid_t last = pids.adder(has_child ? 2 : 1);
  send_signal(first == First::subreaper        ? bench::process_state(command).value().parent
              : first == First::child_of_shell ? last
                                               : command,
              signal);
  await_end_of(command);
  REQUIRE_FALSE(future.wait_for(50ms));
  send_signal(worker, signal);
  CHECK(future.get().output == "again\n");
}

TEST_CASE_METHOD(Sandbox, "a shell that succeeds although its job's signal has ended its child runs again") {
  const weft::Client client = local_cluster(1, 1);
  const Tally pids = tally("pids");
  const auto future = client.submit(shell, "[ -e " + pids.path + " ] && exec echo again; sleep 600 & echo $$ >" +
                                               pids.path + "; echo $! >>" + pids.path + "; wait $!; echo truncated");
  const pid_t child = pids.adder(2);
  send_signal(bench::process_state(pids.adder(1)).value().parent, SIGTERM);
  send_signal(child, SIGTERM);
  CHECK(future.get().output == "again\n");
}

TEST_CASE_METHOD(Sandbox, "a command that kills itself fails and runs only once") {
  const Tally starts = tally("starts");
  const weft::Client client = local_cluster(1, 1);
  const auto future = client.submit(shell, "echo $$ >>" + starts.path + "; kill -KILL $$");
  CHECK_THAT(error_of<weft::TaskFailed>(future), ContainsSubstring("killed by SIGKILL"));
  CHECK(starts.count() == 1);
}

TEST_CASE_METHOD(Sandbox, "a program's memory counts toward its worker's and only the heaviest is killed for it") {
  const weft::Client client = start({.nworkers = 1, .nthreads = 2, .memory_limit = "400MiB"});
  // dd keeps its buffer allocated while the pipe is full.
  const auto holding = [](const char* size) {
    return std::string{"dd if=/dev/zero count=1 bs="} + size + " | sleep 600";
  };
  const auto shown_memory = [&] {
    const std::string status = client.scheduler_info();
    return std::stoull(status.substr(status.find("\"memory\":") + 9));
  };
  const auto smaller = client.submit(shell, holding("100M"));
  wait_until("the status counts it", [&] { return shown_memory() > 100 * mebibyte; });
  const pid_t worker = client.workers().at(0).pid;
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(shell, holding("350M"))),
             ContainsSubstring("was killed for using") && ContainsSubstring("--memory-limit"));
  CHECK_FALSE(smaller.wait_for(300ms));
  CHECK(client.workers().at(0).pid == worker);
}

}  // namespace
}  // namespace e2e
