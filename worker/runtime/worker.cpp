#include "worker/runtime/worker.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <wire.pb.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/memory/device_storage.hpp"
#include "common/net/listener.hpp"
#include "common/os/affinity.hpp"
#include "common/os/limits.hpp"
#include "worker/core/spilled.hpp"
#include "worker/gpu/binding.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/supervisor/crash_recorder.hpp"

namespace weft::detail {
namespace {

Worker* the_worker = nullptr;

// So far the kernel would kill only this process when its supervisor dies. Programs that tasks start must go too.
void take_group_along() {
  const int signal = SIGRTMAX - 4;
  std::signal(signal, [](int) {
    std::signal(SIGALRM, [](int) { ::kill(0, SIGKILL); });
    ::alarm(5);  // The disk may hang.
    if (the_worker != nullptr) the_worker->remove_spilled_values();
    ::kill(0, SIGKILL);
  });
  ::prctl(PR_SET_PDEATHSIG, signal);
}

void bind_as_planned(const wire::WorkerLaunch& launch) {
  if (launch.cpus().empty()) return;
  const gpu::Binding binding =
      gpu::bind_process({.cpus = {launch.cpus().begin(), launch.cpus().end()},
                         .numa_node = launch.numa_nodes().empty() ? -1 : launch.numa_nodes(0)});
  if (!binding.warning.empty()) log::warning("worker {}: {}", launch.seat().name(), binding.warning);
}

}  // namespace

Worker* Worker::instance() { return the_worker; }

void Worker::serve(FileDescriptor descriptor) {
  const SharedBoard board{std::move(descriptor)};
  board->phase = Board::Phase::joining;
  wire::WorkerLaunch launch;
  if (!launch.ParseFromString(std::string{board->launch.view()})) throw Error{"a worker cannot read its settings."};
  ::unsetenv(worker_variable);                          // A program that a task starts is not this worker.
  ::prctl(PR_SET_NAME, program_invocation_short_name);  // It may have been started by descriptor.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);             // What a task has printed survives its crash.
  log::set_default_level(static_cast<log::Level>(launch.log_level()));
  raise_descriptor_limit();
  bind_as_planned(launch);

  std::unique_ptr<Worker> worker;
  install_handlers_for_this_process([&] {
    record_crashes(*board);
    take_group_along();
    worker.reset(new Worker{*board, launch});
  });
  the_worker = worker.get();
  // A child that a task forks is no worker, and its one thread runs no task.
  ::pthread_atfork(nullptr, nullptr, leave_task_thread);
  try {
    worker->loop_.run();
  } catch (const std::exception& error) {
    worker->end(Board::Phase::ends_to_be_replaced, with_limit(error));
  }
  std::abort();  // Nothing stops the loop.
}

Worker::Worker(Board& board, const wire::WorkerLaunch& launch)
    : Session{std::make_unique<WorkerCore>(static_cast<WorkerCore::Host&>(*this),
                                           WorkerCore::Settings{.name = launch.seat().name(),
                                                                .slots = launch.seat().capacity().cpus(),
                                                                .memory_limit = launch.seat().capacity().memory()})},
      board_{board},
      name_{launch.seat().name()},
      core_{static_cast<WorkerCore&>(ledger())},
      sampler_{loop_,
               {[this] {
                  const Lock lock{*this};
                  sampler_.sample(Clock::now(), core_.glance());
                },
                [this](const wire::Envelope& envelope) { link_->send(envelope); }}},
      exit_timer_{loop_,
                  [this] {
                    Lock lock{*this};
                    after_tick(lock);
                  }},
      memory_limit_{launch.seat().capacity().memory()},
      trimmer_{memory_limit_, launch.seat().capacity().cpus()} {
  if (launch.seat().has_gpu()) open_card(launch);
  open_store(launch);
  start_link({.contact = ConnectionInfo::from_json(launch.contact()),
              .silence_limit = std::chrono::nanoseconds{launch.silence_limit_ns()}},
             [this, &launch](wire::Hello& hello) { introduce(hello, launch); });
  // Slurm signals every process of a job, and a user may signal just this one.
  loop_.on_signals({SIGTERM}, [this](int) {
    if (board_.phase != Board::Phase::serving) end(Board::Phase::ends_for_good, "it got SIGTERM");
    wire::Envelope envelope;
    envelope.set_retire(true);
    link_->send(envelope);
  });
}

void Worker::open_card(const wire::WorkerLaunch& launch) {
  try {
    card_ = std::make_unique<WorkerCard>(
        loop_, launch.seat().gpu().uuid(), launch.device_memory_limit(),
        [this](const std::string& error) { lose_card(error); }, [this] { link_->send_heartbeat(); });
  } catch (const Error& error) {
    lose_card(error.what());
  }
}

void Worker::introduce(wire::Hello& hello, const wire::WorkerLaunch& launch) {
  const std::string host = launch.data_host().empty() ? link_->connection()->local_address().host : launch.data_host();
  const PortRange ports{static_cast<std::uint16_t>(launch.first_port()),
                        static_cast<std::uint16_t>(launch.last_port())};
  transports_.choose(launch.protocol(), host, link_->contact().credentials);
  DataServer::Settings settings{host, ports, link_->contact().credentials};
  if (memory_limit_ != 0) settings.max_bytes_in_flight = std::min(settings.max_bytes_in_flight, memory_limit_ / 16);
  data_server_.emplace(
      loop_, transports_, settings,
      DataServer::Supplier{[this](const TaskIds& ids) { return sizes_of(ids); },
                           [this](const TaskIds& ids, const DataServer::Deliver& deliver) { supply(ids, deliver); }});

  wire::WorkerHello& worker = *hello.mutable_worker();
  *worker.mutable_seat() = launch.seat();
  worker.mutable_program()->set_build(build_fingerprint());
  worker.mutable_program()->set_run(launch.run());
  worker.mutable_program()->set_path(program_invocation_name);
  worker.set_data_address(Address{host, data_server_->port()}.text());
  worker.set_supervisor(launch.supervisor());
  worker.set_job(launch.job());
  for (const int cpu : affinity_of()) worker.add_cpus(cpu);
}

std::vector<std::uint64_t> Worker::sizes_of(const TaskIds& ids) {
  const Lock lock{*this};
  std::vector<std::uint64_t> sizes;
  sizes.reserve(ids.size());
  for (const TaskId id : ids) sizes.push_back(core_.serve(id).value.size());
  return sizes;
}

void Worker::supply(const TaskIds& ids, const DataServer::Deliver& deliver) {
  std::vector<Result> results;
  std::vector<Result> spilled;
  results.reserve(ids.size());
  {
    const Lock lock{*this};
    std::uint64_t bytes_to_read = 0;
    for (const TaskId id : ids) {
      Result result = core_.serve(id);
      const bool on_disk = is_spilled(result.value);
      if (on_disk) bytes_to_read += result.value.size();
      (on_disk ? spilled : results).push_back(std::move(result));
    }
    if (bytes_to_read != 0) (void)core_.make_room(bytes_to_read);  // Serving does not wait for the writer.
  }
  if (!spilled.empty()) supply_from_disk(std::move(spilled), deliver);
  for (Result& result : results) deliver_when_home(std::move(result), deliver);
}

void Worker::deliver_when_home(Result result, const DataServer::Deliver& deliver) {
  if (has_device_blocks(result.value))
    card_->copy_to_host(std::move(result), deliver);
  else
    deliver(std::move(result));
}

void Worker::prepare_upload(Upload order) {
  loop_.post([this, order] {
    supply({order.id}, [this, order](Result result) {
      const Lock lock{*this};
      core_.upload(std::move(result), order.to);
    });
  });
}

void Worker::expect_on_gpu(FunctionId function, const std::vector<Bytes>& blocks) {
  if (card_) card_->uploads().expect(function, blocks);
}

void Worker::on_welcome(PeerId self) {
  board_.phase = Board::Phase::serving;
  Session::on_welcome(self);
}

void Worker::on_message(const wire::Envelope& envelope, Decoder& decoder) {
  if (!envelope.has_control()) return Session::on_message(envelope, decoder);
  const std::string& folder = envelope.control().folder();
  if (!folder.empty() && ::chdir(folder.c_str()) != 0) {
    log::warning(
        "worker {} cannot enter the client's folder {}: {}. Relative paths in tasks will not find its files; run the "
        "client in a folder that every node sees.",
        name_, folder, error_text(errno));
  }
}

void Worker::fill_heartbeat(wire::Heartbeat& heartbeat) {
  heartbeat.set_resident_bytes(heartbeat.resident_bytes() + board_.command_bytes);
  heartbeat.set_spilled_bytes(store_->bytes());
  transports_.describe(*heartbeat.mutable_transport());
  if (card_) card_->fill_heartbeat(heartbeat);
}

void Worker::on_loss(const SchedulerLink::Loss& loss) {
  using Kind = SchedulerLink::Loss::Kind;
  end(loss.kind == Kind::shutdown  ? Board::Phase::ends_for_good
      : loss.kind == Kind::refused ? Board::Phase::ends_refused
                                   : Board::Phase::ends_to_be_replaced,
      loss.reason);
}

void Worker::after_tick(Lock& lock) {
  keep_measuring();
  sampler_.sample(Clock::now(), core_.glance());
  // A thread cannot be killed, so a task that will not stop costs the process, once the last report is out.
  const std::string reason = core_.reason_to_end();
  if (reason.empty()) return;
  lock.unlock();
  if (!exit_deadline_) exit_deadline_ = Clock::now() + std::chrono::seconds{1};
  if (link_->connection()->backlog() == 0 || Clock::now() > *exit_deadline_)
    end(Board::Phase::ends_to_be_replaced, reason);
  exit_timer_.set(std::chrono::milliseconds{10});
  lock.lock();
}

// Tasks may be running, so no destructor may.
void Worker::end(Board::Phase phase, const std::string& reason) {
  board_.last_words.append(reason);
  board_.phase = phase;
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(1);  // A task may hold the lock of a stream. What is not removed in time is left to the supervisor.
  std::cout.flush();
  std::fflush(nullptr);
  remove_spilled_values();
  ::_exit(phase == Board::Phase::ends_for_good ? 0 : 1);
}

}  // namespace weft::detail
