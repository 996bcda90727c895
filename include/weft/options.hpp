#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// How tasks run; see `Client::with`. Children inherit `priority` and `durable`, and nothing else.
struct TaskOptions {
  std::optional<int> retries{};   ///< Further tries after an exception or a timeout. Default 0.
  std::optional<int> priority{};  ///< Higher runs first. Default 0.
  /// The limit for each try, not counting its waits and children. Default none.
  std::optional<std::chrono::duration<double>> timeout{};
  std::optional<int> cpus{};                  ///< Slots that the task occupies. Default 1.
  std::optional<int> gpus{};                  ///< GPUs that the task occupies: 0, the default, or 1.
  std::optional<std::uint64_t> memory{};      ///< Bytes of the worker's memory limit that the task reserves.
  std::map<std::string, double> resources{};  ///< Amounts of the worker's `--resources` that the task holds.
  std::vector<std::string> workers{};         ///< Names of the workers that may run the task. Default any.
  std::optional<bool> durable{};              ///< Whether a checkpoint may keep the result. Default false.
  /// A text of up to 1,000 bytes that names the task in errors and traces, and its result in a checkpoint.
  std::string label{};
  /// An estimate of one try's time. It lets the task fill a gap, and keeps it off a worker that will end sooner.
  std::optional<std::chrono::duration<double>> duration{};
  /// Bytes of a GPU that the task will use. It then shares that GPU with other such tasks, as many as fit.
  std::optional<std::uint64_t> gpu_memory{};
};

namespace detail {

/// A setting as it would be written after its flag. Empty means unset.
struct Setting {
  Setting() = default;
  template <std::convertible_to<std::string> Text>
  Setting(const Text& value) : text{static_cast<std::string>(value)} {}

  std::string text;
};

struct NumberSetting : Setting {
  using Setting::Setting;
  template <std::integral Number>
  NumberSetting(Number value) : Setting{std::to_string(value)} {}
};

struct DurationSetting : Setting {
  using Setting::Setting;
  template <class Rep, class Period>
  DurationSetting(std::chrono::duration<Rep, Period> value)
      : Setting{std::to_string(std::chrono::ceil<std::chrono::milliseconds>(value).count()) + "ms"} {}
};

}  // namespace detail

/// Settings for `init` and `SlurmCluster`. Most are also a flag of the `weft` command and a variable: `memory_limit` is
/// `--memory-limit` and `WEFT_MEMORY_LIMIT`. A field that is set wins over its variable. Every field accepts the flag's
/// text; numbers also accept integers, and durations `std::chrono` values.
///
///     weft::init(argc, argv, {.worker_ttl = std::chrono::seconds{10}, .nworkers = 4, .memory_limit = "2GiB"});
struct Options {
  detail::Setting scheduler_file{};              ///< Connect to the cluster that this file describes.
  detail::Setting host{};                        ///< The address on which the scheduler listens.
  detail::NumberSetting port{};                  ///< The scheduler's port, or a range such as "9000:9010".
  detail::Setting interface = {};                ///< A network interface, or preferences: "ib0,eth0".
  detail::Setting scheduler_interface{};         ///< The same, for the scheduler alone.
  detail::Setting worker_interface{};            ///< The same, for workers alone.
  detail::Setting dashboard_address{};           ///< "HOST:PORT", ":PORT" or "off".
  detail::Setting login_host{};                  ///< The host in the dashboard's ssh line.
  detail::Setting report{};                      ///< The HTML file that the dashboard becomes at the end.
  detail::DurationSetting idle_timeout{};        ///< The scheduler ends after this long without tasks.
  detail::DurationSetting worker_ttl{};          ///< A worker that is silent for this long is dropped.
  detail::DurationSetting no_workers_timeout{};  ///< A task that no worker can take fails after this long.
  detail::Setting checkpoint{};                  ///< The file that keeps the results of `durable` tasks.
  detail::NumberSetting tls{};                   ///< Whether to encrypt every connection.
  detail::NumberSetting nworkers{};              ///< Worker processes.
  detail::NumberSetting nthreads{};              ///< Slots of each worker.
  detail::NumberSetting memory_limit{};          ///< The memory that each worker may use.
  detail::Setting local_directory{};             ///< Where values go that do not fit in memory.
  detail::Setting protocol{};                    ///< For large values: "auto", "tcp" or "ucx".
  detail::Setting gpus{};                        ///< "auto", "none", or a list such as "0,1".
  detail::NumberSetting device_memory_limit{};   ///< The memory for DeviceBuffers on each GPU.
  std::map<std::string, double> resources{};     ///< What each worker offers to tasks.
  detail::Setting name{};                        ///< The worker's name. Several get -0, -1 and so on.
  detail::DurationSetting death_timeout{};       ///< How long to wait for a scheduler.
  detail::NumberSetting worker_port{};           ///< The workers' data port, or a range.
  detail::DurationSetting lifetime{};            ///< A SlurmCluster's workers hand over and exit within this.
  detail::DurationSetting drain_margin{};        ///< How long before `lifetime` the workers start to drain.

  // Each worker job of a SlurmCluster.
  detail::Setting queue{};                          ///< The partition, or several with commas.
  detail::Setting account{};                        ///< The account to bill.
  detail::NumberSetting cores{};                    ///< The job's cores on each node.
  detail::NumberSetting processes{};                ///< The workers that share a node's cores and memory.
  detail::NumberSetting memory{};                   ///< The job's memory on each node.
  detail::DurationSetting walltime{};               ///< The job's time limit.
  detail::Setting gres{};                           ///< On each node, such as "gpu:a100:4".
  std::vector<std::string> job_extra_directives{};  ///< Options for sbatch, such as "--qos=long".
  std::vector<std::string> job_directives_skip{};   ///< Options of weft's own to leave out, such as "--mem".
  std::vector<std::string> job_script_prologue{};   ///< Lines of bash to run before the workers start.
  detail::Setting log_directory{};                  ///< The folder for the script and each job's log.
  detail::DurationSetting job_idle_timeout{};       ///< When adapting, how long a job may be idle.
  detail::NumberSetting nodes{};                    ///< The job's nodes.
  detail::Setting shebang{};                        ///< The script's first line, such as "#!/bin/bash -l".
  detail::NumberSetting no_check{};                 ///< Whether to submit without checking the partition's limits.

  detail::Setting trace{};             ///< The file to which a timeline of the tasks is written, for Perfetto.
  detail::NumberSetting in_process{};  ///< Whether a local cluster is all threads of this process, for a debugger.
};

}  // namespace weft
