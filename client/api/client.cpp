#include <fmt/core.h>
#include <wire.pb.h>

#include <algorithm>
#include <atomic>

#include <weft/client.hpp>
#include <weft/error.hpp>

#include "client/session/session.hpp"
#include "common/base/log.hpp"
#include "common/base/random.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft {
namespace {

using detail::SubmitOptions;
using detail::TaskPolicy;

std::uint32_t at_least(int least, const char* name, int value) {
  if (value < least)
    throw Error{fmt::format("the task option `{}` is {}. It must be at least {}.", name, value, least)};
  return static_cast<std::uint32_t>(value);
}

TaskPolicy policy_for(const TaskOptions& options) {
  TaskPolicy policy;
  policy.retries = at_least(0, "retries", options.retries.value_or(0));
  policy.priority = options.priority.value_or(0);
  policy.durable = options.durable.value_or(false);
  if (options.label.size() > detail::max_label_size) {
    throw Error{fmt::format("the task option `label` has {} bytes, and the limit is {}. Use a shorter name.",
                            options.label.size(), detail::max_label_size)};
  }
  policy.label = options.label;
  if (options.timeout) {
    if (!(options.timeout->count() >= 0))
      throw Error{"the task option `timeout` is negative or not a number. Use zero for no limit."};
    policy.timeout = detail::from_seconds(options.timeout->count());
  }
  policy.needs.cpus = at_least(1, "cpus", options.cpus.value_or(1));
  policy.needs.gpus = at_least(0, "gpus", options.gpus.value_or(options.gpu_memory.value_or(0) != 0 ? 1 : 0));
  if (policy.needs.gpus != 0)
    policy.needs.gpu_memory = std::min(options.gpu_memory.value_or(0), detail::ResourceSet::max_gpu_memory);
  if (options.duration) {
    if (!(options.duration->count() >= 0))
      throw Error{"the task option `duration` is negative or not a number. Use zero for no estimate."};
    policy.needs.duration = detail::from_seconds(options.duration->count());
  }
  policy.needs.memory = options.memory.value_or(0);
  for (const auto& [name, amount] : options.resources) policy.needs.set_resource(name, amount);
  policy.needs.workers = options.workers;
  std::sort(policy.needs.workers.begin(), policy.needs.workers.end());
  return policy;
}

// The task's future fails with the same text, but the program may not read it for hours. One warning is enough for a
// whole `map`.
void warn_of_several_gpus(const TaskPolicy& policy) {
  static std::atomic<bool> warned{false};
  if (policy.needs.gpus > 1 && !warned.exchange(true)) detail::log::warning("a task {}", policy.needs.too_many_gpus());
}

// The options of `below`, overridden by those that `above` sets.
TaskOptions layered(TaskOptions below, const TaskOptions& above) {
  const auto cover = [](auto& lower, const auto& upper) {
    if (upper) lower = upper;
  };
  cover(below.retries, above.retries);
  cover(below.priority, above.priority);
  cover(below.timeout, above.timeout);
  cover(below.cpus, above.cpus);
  cover(below.gpus, above.gpus);
  cover(below.memory, above.memory);
  cover(below.durable, above.durable);
  cover(below.duration, above.duration);
  cover(below.gpu_memory, above.gpu_memory);
  for (const auto& [name, amount] : above.resources) below.resources[name] = amount;
  if (!above.workers.empty()) below.workers = above.workers;
  if (!above.label.empty()) below.label = above.label;
  return below;
}

std::unique_ptr<wire::Reply> ask_for_workers(detail::Session& session, std::size_t count, detail::Time deadline) {
  wire::Request request;
  request.set_workers(count);
  return session.request(request, deadline);
}

}  // namespace

detail::Session& Client::session() const {
  if (session_.get() == nullptr) throw Error{"this Client has been moved from. Use the one that it was moved to."};
  return *session_;
}

detail::FutureState* Client::start(const detail::Function& function, detail::Writer& arguments) const {
  if (submit_options_ && submit_options_->policy) warn_of_several_gpus(*submit_options_->policy);
  if (!submit_options_ || !submit_options_->policy || !submit_options_->policy->is_setup)
    return session().submit(&function, arguments, submit_options_.get());
  session().add_setup(function, arguments);
  return nullptr;
}

detail::FutureState* Client::put(detail::Writer& value) const {
  if (!submit_options_ || submit_options_->options.workers.empty()) return session().submit(nullptr, value, nullptr);
  // Of all the options, only the choice of workers means anything for data.
  const TaskOptions options{.workers = submit_options_->options.workers};
  const SubmitOptions submit_options{options, std::make_shared<const TaskPolicy>(policy_for(options))};
  return session().submit(nullptr, value, &submit_options);
}

// The new client inherits this client's `after` task, unless it is given one of its own.
Client Client::with_submit_options(SubmitOptions submit_options) const {
  if (submit_options_ && submit_options.after.get() == nullptr) submit_options.after = submit_options_->after;
  Client client{session_};
  client.submit_options_ = std::make_shared<const SubmitOptions>(std::move(submit_options));
  return client;
}

Client Client::with(const TaskOptions& options) const {
  const TaskOptions all = submit_options_ ? layered(submit_options_->options, options) : options;
  return with_submit_options({all, std::make_shared<const TaskPolicy>(policy_for(all))});
}

Client Client::after_task(detail::Handle task) const {
  session().check_own(task.get());
  // One join stands for the earlier `after` task and the new one, so that a long series of `after` calls does not give
  // each task ever more inputs.
  if (submit_options_ && submit_options_->after.get() != nullptr) {
    const std::vector both{detail::Access::future<Future<void>>(detail::Handle{submit_options_->after}.detach()),
                           detail::Access::future<Future<void>>(task.detach())};
    task = detail::Handle{detail::all_of(detail::states_of(both))};
  }
  return with_submit_options({options(), submit_options_ ? submit_options_->policy : nullptr, std::move(task)});
}

Client Client::for_setup() const {
  if (submit_options_ && submit_options_->after.get() != nullptr) {
    throw Error{
        "a setup cannot wait for the futures that were given to `after`. Wait for them first, and call setup on the "
        "plain Client."};
  }
  return with_submit_options({{}, std::make_shared<const TaskPolicy>(TaskPolicy{.is_setup = true})});
}

TaskOptions Client::options() const { return submit_options_ ? submit_options_->options : TaskOptions{}; }

Client Client::beside(const WorkerInfo& worker) const {
  TaskPolicy policy = submit_options_ ? policy_of(submit_options_->policy) : TaskPolicy{};
  policy.needs = {.cpus = 0, .workers = {worker.name}};
  return with_submit_options({{}, std::make_shared<const TaskPolicy>(policy)});
}

Client Client::for_actor(bool can_move) const {
  session().note_use_of_actors();
  TaskPolicy policy = submit_options_ ? policy_of(submit_options_->policy) : TaskPolicy{};
  TaskOptions all = options();
  all.durable = policy.durable = false;
  policy.needs.is_actor = true;
  policy.needs.actor_cpus = all.cpus ? policy.needs.cpus : 0;
  policy.actor_role = can_move ? detail::ActorRole::movable : detail::ActorRole::fixed;
  policy.actor_salt = detail::random_word();
  return with_submit_options({std::move(all), std::make_shared<const TaskPolicy>(std::move(policy))});
}

Client Client::in_gang(std::size_t size) const {
  constexpr std::size_t max_gang_size = 100'000;
  static std::atomic<std::uint64_t> last_number{0};
  if (size > max_gang_size)
    throw Error{fmt::format("a gang of {} is more than the limit of {}. Each member takes a worker; use map for more.",
                            size, max_gang_size)};
  TaskPolicy policy = submit_options_ ? policy_of(submit_options_->policy) : TaskPolicy{};
  policy.needs.gang = static_cast<std::uint32_t>(size);
  policy.gang_number = ++last_number;
  return with_submit_options({options(), std::make_shared<const TaskPolicy>(policy)});
}

std::vector<WorkerInfo> Client::workers() const {
  const std::unique_ptr<wire::Reply> reply = ask_for_workers(session(), 0, detail::never);
  std::vector<WorkerInfo> workers;
  for (const wire::WorkerInfo& worker : reply->workers()) {
    workers.push_back(
        {worker.name(), worker.host(), static_cast<int>(worker.pid()), static_cast<int>(worker.nthreads())});
  }
  return workers;
}

void Client::wait_for_workers(std::size_t count, std::chrono::duration<double> timeout) const {
  const detail::Duration limit = detail::from_seconds(timeout.count());
  if (const std::unique_ptr<wire::Reply> reply = ask_for_workers(session(), count, detail::Clock::now() + limit)) {
    if (static_cast<std::size_t>(reply->workers_size()) >= count) return;
    throw TimedOut{fmt::format("only {} of {} joined, and no more will. {}", reply->workers_size(),
                               detail::counted(count, "worker"), reply->text())};
  }
  const std::unique_ptr<wire::Reply> now = ask_for_workers(session(), 0, detail::never);
  if (static_cast<std::size_t>(now->workers_size()) >= count) return;
  throw TimedOut{fmt::format("only {} of {} joined within {}. {}", now->workers_size(),
                             detail::counted(count, "worker"), detail::format_duration(limit), now->text())};
}

std::string Client::scheduler_info() const {
  wire::Request request;
  request.set_status(true);
  return session().request(request)->text();
}

std::string Client::dashboard_link() const {
  wire::Request request;
  request.set_dashboard_link(true);
  return session().request(request)->text();
}

}  // namespace weft
