#include "scheduler/server/payload_disk.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include <weft/error.hpp>

#include "spill/store.hpp"

namespace weft::detail::scheduler {

// Only the writer's thread uses this.
struct PayloadDisk::Files : std::enable_shared_from_this<Files> {
  Files(std::string directory, BackgroundThread thread)
      : local_directory{std::move(directory)}, writer{std::move(thread)} {}

  std::string write(std::vector<SpillItem>& batch) {
    try {
      if (!store) open();
    } catch (const Error& error) {
      return fmt::format("cannot spill them: {}", error.what());
    }
    return store->write(batch);
  }

  void open() {
    const spill::LocalDirectory place = local_directory.empty() ? spill::default_local_directory(current_environment())
                                                                : spill::given_local_directory(local_directory);
    if (!place.path.empty()) spill::remove_stale_folders(place.path);
    store.emplace(place, [this] { writer.post([self = shared_from_this()] { self->store->reclaim(); }); });
  }

  std::string local_directory;
  BackgroundThread writer;
  std::optional<spill::SpillStore> store;
};

// A job keeps the files alive for as long as its data has placeholders for them.
template <class Data>
struct PayloadDisk::Job {
  std::shared_ptr<Files> files;
  Data data;
  std::string error{};
};

PayloadDisk::PayloadDisk(EventLoop& loop, std::string local_directory)
    : writer_{loop, "weft-spill"}, reader_{loop, "weft-unspill"} {
  files_ = std::make_shared<Files>(std::move(local_directory), writer_.thread());
}

void PayloadDisk::write(std::vector<SpillItem> batch,
                        std::function<void(std::vector<SpillItem>, const std::string&)> done) {
  using Write = Job<std::vector<SpillItem>>;
  has_written_ = true;
  const auto job = std::make_shared<Write>(Write{files_, std::move(batch)});
  writer_.run([job] { job->error = job->files->write(job->data); },
              [job, done = std::move(done)] { done(std::move(job->data), job->error); });
}

bool PayloadDisk::has_spilled_arguments(const Orders& orders) const {
  return has_written_ && std::ranges::any_of(orders.assigns, is_spilled, &TaskSpec::arguments);
}

void PayloadDisk::read(Orders orders, std::function<void(Orders&)> done) {
  const auto job = std::make_shared<Job<Orders>>(Job<Orders>{files_, std::move(orders)});
  const auto read_all = [job] {
    for (TaskSpec& spec : job->data.assigns) {
      try {
        spec.arguments = read_back(std::exchange(spec.arguments, {}));
      } catch (const std::exception& error) {
        const std::string text = fmt::format(
            "the scheduler has lost the {} that it had written to disk: {}. Check that disk, and that nothing cleans "
            "the folder.",
            spec.function == FunctionId::scatter ? "data" : "arguments of a task", error.what());
        job->data.stops.push_back({spec.id, make_failure(Failure::Kind::data_lost, text)});
      }
    }
  };
  reader_.run(read_all, [job, done = std::move(done)] { done(job->data); });
}

void PayloadDisk::remove_files() {
  if (!has_written_) return;
  writer_.thread().post([files = files_] {
    if (files->store) files->store->remove_files();
  });
  writer_.thread().wait(std::chrono::seconds{2});
}

}  // namespace weft::detail::scheduler
