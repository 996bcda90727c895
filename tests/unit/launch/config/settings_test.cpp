#include "launch/config/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "common/base/text.hpp"
#include "launch/config/job_plan.hpp"
#include "launch/config/plans.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace std::chrono_literals;

namespace {

/// Unsets every setting's variable before and after a test.
struct CleanEnvironment {
  CleanEnvironment() { clear(); }
  ~CleanEnvironment() { clear(); }

  static void clear() {
    for (const SettingSpec& spec : all_settings()) ::unsetenv(spec.variable_name().c_str());
  }
};

std::string first_command(const SettingSpec& spec) {
  return std::string{spec.commands.substr(0, spec.commands.find(' '))};
}

Settings with_flag(const std::string& name, const std::string& value, std::string_view command = {}) {
  return Settings{Flags{{name, value}}, command};
}

/// Reads a setting with the getter of its kind.
void read_setting(const Settings& settings, const SettingSpec& spec) {
  const std::string name{spec.name};
  ResourceSet capacity;
  switch (spec.kind) {
    case SettingKind::text:
    case SettingKind::name:
    case SettingKind::choice:
      return (void)settings.text(name);
    case SettingKind::list:
      return (void)settings.list(name);
    case SettingKind::toggle:
      return (void)settings.toggle(name);
    case SettingKind::integer:
      return (void)settings.integer(name);
    case SettingKind::integer_range:
      return (void)settings.integer_range(name);
    case SettingKind::bytes:
      return (void)settings.bytes(name);
    case SettingKind::duration:
      return (void)settings.duration(name);
    case SettingKind::timeout:
      return (void)settings.timeout(name);
    case SettingKind::ports:
      return (void)settings.ports(name);
    case SettingKind::resources:
      return settings.add_resources(name, capacity);
  }
}

}  // namespace

TEST_CASE_METHOD(CleanEnvironment, "every row is complete and has a valid default") {
  const std::vector<std::string> commands =
      split("scheduler worker slurm run status explain dashboard shutdown doctor checkpoint #weft", ' ');
  std::set<std::pair<std::string, std::string_view>> flags;
  std::set<std::string_view> cluster_settings;
  for (const SettingSpec& spec : all_settings()) {
    CAPTURE(spec.variable_name());
    CHECK_FALSE(spec.help.empty());
    CHECK(spec.value_name().empty() == (spec.kind == SettingKind::toggle));
    for (const std::string& command : split(spec.commands, ' ')) {
      CHECK(std::ranges::count(commands, command) == 1);
      CHECK(flags.emplace(command, spec.name).second);
    }
    if (spec.scope == SettingScope::cluster) CHECK(cluster_settings.insert(spec.name).second);
    CHECK((spec.field != nullptr) == (spec.scope == SettingScope::cluster && spec.name != "program"));
    CHECK_NOTHROW(read_setting(Settings{Flags{}, first_command(spec)}, spec));
  }
}

TEST_CASE_METHOD(CleanEnvironment, "each field of Options feeds the setting of its name") {
  // Each field, in the order of <weft/options.hpp>, gets the name of its setting as its value.
  const Settings settings{weft::Options{"scheduler-file",
                                        "host",
                                        "port",
                                        "interface",
                                        "scheduler-interface",
                                        "worker-interface",
                                        "dashboard-address",
                                        "login-host",
                                        "report",
                                        "idle-timeout",
                                        "worker-ttl",
                                        "no-workers-timeout",
                                        "checkpoint",
                                        "tls",
                                        "nworkers",
                                        "nthreads",
                                        "memory-limit",
                                        "local-directory",
                                        "protocol",
                                        "gpus",
                                        "device-memory-limit",
                                        {{"db", 1}, {"licence", 2.5}},
                                        "name",
                                        "death-timeout",
                                        "worker-port",
                                        "lifetime",
                                        "drain-margin",
                                        "queue",
                                        "account",
                                        "cores",
                                        "processes",
                                        "memory",
                                        "walltime",
                                        "gres",
                                        {"job-extra-directives"},
                                        {"job-directives-skip"},
                                        {"job-script-prologue"},
                                        "log-directory",
                                        "job-idle-timeout",
                                        "nodes",
                                        "shebang",
                                        "no-check",
                                        "trace",
                                        "in-process"}};
  for (const SettingSpec& spec : all_settings()) {
    const std::string name{spec.name};
    if (spec.field != nullptr) CHECK(settings.given(name).value() == (name == "resources" ? "db=1,licence=2.5" : name));
  }
}

TEST_CASE_METHOD(CleanEnvironment, "a flag or field wins over the variable, which wins over the default") {
  CHECK(Settings{Flags{}}.timeout("worker-ttl") == 30s);
  CHECK_FALSE(Settings{Flags{}}.given("worker-ttl"));
  ::setenv("WEFT_WORKER_TTL", "5s", 1);
  CHECK(Settings{weft::Options{}}.timeout("worker-ttl") == 5s);
  CHECK(with_flag("worker-ttl", "6s").timeout("worker-ttl") == 6s);
  CHECK(Settings{weft::Options{.worker_ttl = 7s}}.timeout("worker-ttl") == 7s);
}

TEST_CASE_METHOD(CleanEnvironment, "an error names the flag, field or variable that the value came from") {
  const std::string fault = ": '0' is not a whole number from 1 to 4096.";
  CHECK_THROWS_WITH(with_flag("nthreads", "0").integer("nthreads"), "--nthreads" + fault);
  CHECK_THROWS_WITH(Settings{weft::Options{.nthreads = 0}}.integer("nthreads"), "Options::nthreads" + fault);
  ::setenv("WEFT_NTHREADS", "0", 1);
  CHECK_THROWS_WITH(Settings{Flags{}}.integer("nthreads"), "WEFT_NTHREADS" + fault);
  CHECK_NOTHROW(plan_scheduler(Settings{Flags{}}));  // The scheduler does not read that variable.
}

TEST_CASE_METHOD(CleanEnvironment, "every integer is accepted at its limits and rejected beyond them") {
  for (const SettingSpec& spec : all_settings()) {
    if (spec.kind != SettingKind::integer) continue;
    const std::string name{spec.name};
    CAPTURE(name);
    const auto parse = [&](int value) {
      return with_flag(name, std::to_string(value), first_command(spec)).integer(name);
    };
    CHECK(parse(spec.limits.min) == spec.limits.min);
    CHECK(parse(spec.limits.max) == spec.limits.max);
    CHECK_THROWS_AS(parse(spec.limits.min - 1), UsageError);
    CHECK_THROWS_AS(parse(spec.limits.max + 1), UsageError);
  }
}

TEST_CASE_METHOD(CleanEnvironment, "each kind of setting says what is wrong with a bad value") {
  const auto [name, value, message] = GENERATE(table<std::string, std::string, std::string>({
      {"host", "", "it is empty"},
      {"protocol", "udp", "'udp' is not auto, tcp or ucx."},
      {"name", "a\tb\n", "at most 200 bytes, and no control characters"},
      {"name", std::string(201, 'x'), "at most 200 bytes"},
      {"tls", "maybe", "neither 1 nor 0"},
      {"adapt", "3:2", "is not MIN:MAX"},
      {"adapt", "0:0", "is not MIN:MAX"},
      {"memory", "lots", "lots"},
      {"walltime", "soon", "not a duration"},
      {"worker-ttl", "99ms", "at least 100ms, or healthy workers would be dropped."},
      {"port", "70000", "70000"},
      {"resources", "licence", "is not NAME=AMOUNT"},
      {"dashboard-address", "host:port", "port"},
  }));
  CHECK_THROWS_WITH(read_setting(with_flag(name, value, "slurm"), find_setting(name, "slurm")),
                    ContainsSubstring("--" + name + ": ") && ContainsSubstring(message));
}

TEST_CASE_METHOD(CleanEnvironment, "auto means the default, and off lifts a timeout") {
  CHECK(with_flag("cores", "auto").integer("cores") == 1);
  CHECK_FALSE(with_flag("nworkers", "auto").integer("nworkers"));
  CHECK_FALSE(with_flag("memory-limit", "auto").bytes("memory-limit"));
  CHECK(with_flag("worker-ttl", "off").timeout("worker-ttl") == forever);
  CHECK(with_flag("death-timeout", "0s").timeout("death-timeout") == forever);
  CHECK(with_flag("idle-timeout", "off").duration("idle-timeout").value() == 0s);
}

TEST_CASE_METHOD(CleanEnvironment,
                 "a flag of one command does not read the variable of the cluster setting with its name") {
  ::setenv("WEFT_GPUS", "none", 1);
  ::setenv("WEFT_RESOURCES", "db=1", 1);
  ::setenv("WEFT_OUTPUT", "elsewhere", 1);
  CHECK(Settings{Flags{}, "worker"}.text("gpus") == "none");
  CHECK_FALSE(Settings{Flags{}, "run"}.integer("gpus"));
  CHECK(Settings{Flags{}}.given("resources") == "db=1");
  CHECK_FALSE(Settings{Flags{}, "run"}.given("resources"));
  CHECK(Settings{Flags{}, "run"}.text("output") == "elsewhere");
}

TEST_CASE("help shows a row's default, and whether its flag may be repeated") {
  CHECK(find_setting("cores").description() == "The cores of a job on each node (default: 1)");
  CHECK_THAT(find_setting("protocol").description(), ContainsSubstring("(default: auto, UCX where"));
  CHECK_THAT(find_setting("job-script-prologue").description(), ContainsSubstring(". May be repeated"));
}

TEST_CASE_METHOD(CleanEnvironment, "a job's workers get the worker settings that were given, and no defaults") {
  const Settings settings{
      Flags{{"scheduler-file", "/s.json"}, {"interface", "ib0"}, {"lifetime", "1h"}, {"queue", "gpu"}}, "slurm"};
  const JobPlan plan = plan_jobs(settings, "weft");
  CHECK(joined(plan.request.worker_command, " ") ==
        "weft worker --scheduler-file /s.json --nworkers 1 --nthreads 1 --interface ib0 --lifetime 1h");
  CHECK(plan.request.walltime == 30min);
  CHECK(plan.request.log_directory == "weft-logs");
  CHECK(plan.autoscaler.policy.idle_timeout == 30s);
}
