#include "worker/runtime/value_server.hpp"

#include <wire.pb.h>

#include <algorithm>

#include "common/memory/device_storage.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {

Address ValueServer::listen(const wire::WorkerLaunch& launch) {
  const SchedulerLink& link = session_.link();
  const std::string host = launch.data_host().empty() ? link.connection()->local_address().host : launch.data_host();
  const PortRange ports{static_cast<std::uint16_t>(launch.first_port()),
                        static_cast<std::uint16_t>(launch.last_port())};
  session_.transports().choose(launch.protocol(), host, link.connection_info().credentials);
  transfer::DataServer::Settings settings{host, ports, link.connection_info().credentials};
  if (const std::uint64_t memory_limit = launch.spec().capacity().memory(); memory_limit != 0)
    settings.max_bytes_in_flight = std::min(settings.max_bytes_in_flight, memory_limit / 16);
  data_server_.emplace(
      session_.loop(), session_.transports(), settings,
      transfer::DataServer::ValueSource{[this](const TaskIds& ids) { return sizes_of(ids); },
                                        [this](const TaskIds& ids, const transfer::DataServer::Deliver& deliver) {
                                          supply(ids, Route::direct, deliver);
                                        }},
      pushes_.target());
  return {host, data_server_->port()};
}

void ValueServer::prepare_upload(Upload order) {
  session_.loop().post([this, order] {
    supply({order.id}, Route::through_scheduler, [this, order](Result result) {
      const Session::Lock lock{session_};
      core_.upload(std::move(result), order.to);
    });
  });
}

std::vector<std::uint64_t> ValueServer::sizes_of(const TaskIds& ids) {
  const Session::Lock lock{session_};
  std::vector<std::uint64_t> sizes;
  sizes.reserve(ids.size());
  for (const TaskId id : ids) sizes.push_back(core_.serve(id).value.size());
  return sizes;
}

void ValueServer::supply(const TaskIds& ids, Route route, const transfer::DataServer::Deliver& deliver) {
  std::vector<Result> results;
  std::vector<Result> spilled;
  results.reserve(ids.size());
  {
    const Session::Lock lock{session_};
    std::uint64_t bytes_to_read = 0;
    for (const TaskId id : ids) {
      Result result = core_.serve(id, route);
      const bool on_disk = is_spilled(result.value);
      if (on_disk) bytes_to_read += result.value.size();
      (on_disk ? spilled : results).push_back(std::move(result));
    }
    if (bytes_to_read != 0) (void)core_.make_room(bytes_to_read);  // Serving does not wait for the writer.
  }
  if (!spilled.empty()) {
    spill_io_.read_async(std::move(spilled), [this, route, deliver](std::vector<Result>& batch) {
      deliver_read_back(batch, route, deliver);
    });
  }
  for (Result& result : results) deliver_in_host_memory(std::move(result), deliver);
}

void ValueServer::deliver_read_back(std::vector<Result>& results, Route route,
                                    const transfer::DataServer::Deliver& deliver) {
  data_server_->deliver_together([&] {
    for (Result& result : results) {
      if (!is_spilled(result.value)) {
        deliver_in_host_memory(std::move(result), deliver);
        continue;
      }
      Session::Lock lock{session_};
      core_.on_unreadable(result.id, result.value);
      lock.unlock();
      supply({result.id}, route,
             deliver);  // The answer is `absent`, unless another replica has arrived in the meantime.
    }
  });
}

void ValueServer::deliver_in_host_memory(Result result, const transfer::DataServer::Deliver& deliver) {
  if (has_device_blocks(result.value))
    gpu_->copy_to_host(std::move(result), deliver);
  else
    deliver(std::move(result));
}

}  // namespace weft::detail::worker
