#include "cli/run/worker_offers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/text.hpp"

namespace weft::detail::cli {
namespace {

// A script may start its workers and `weft run` at the same moment.
constexpr Duration worker_join_timeout = std::chrono::seconds{5};
constexpr Duration status_interval = std::chrono::milliseconds{200};

/// The most that any one worker offers, by the resource's name.
using Offers = std::map<std::string, double>;

const CommandFile::Requests::value_type* first_unmet(const CommandFile& file, const Offers& offers) {
  for (const auto& request : file.worker_requests()) {
    const auto offer = offers.find(request.first);
    if (offer == offers.end() || offer->second < request.second.amount) return &request;
  }
  return nullptr;
}

void require_offers(const CommandFile& file, const Offers& offers, std::string_view other_fix) {
  const auto* unmet = first_unmet(file, offers);
  if (unmet == nullptr) return;
  std::vector<std::string> known;
  for (const auto& [name, units] : file.run_resources().resources) known.push_back("the run has " + name);
  for (const auto& [name, amount] : offers) known.push_back(fmt::format("a worker has {}={}", name, amount));
  const auto& [name, request] = *unmet;
  file.reject(request.line,
              fmt::format("the commands below ask for {0}={1}, which nothing offers{2}. Say how much the "
                          "whole run has, as in `weft run --resources {0}={1}`{3}.",
                          name, request.amount, known.empty() ? "" : ": " + shortened(joined(known), 300), other_fix));
}

}  // namespace

void check_offers_of_own_cluster(const CommandFile& file) {
  if (file.worker_requests().empty()) return;
  ResourceSet capacity;
  launch::Settings{launch::Flags{}}.add_resources("resources", capacity);
  Offers offers;
  for (const auto& [name, units] : capacity.resources)
    offers[name] = static_cast<double>(units) / ResourceSet::resource_unit;
  require_offers(file, offers, "");
}

void check_offers_of_running_cluster(const CommandFile& file, const Client& client) {
  if (file.worker_requests().empty()) return;
  Offers offers;
  for (const Time deadline = Clock::now() + worker_join_timeout; Clock::now() < deadline;) {
    const auto status = nlohmann::json::parse(client.scheduler_info());
    if (status.at("workers").empty() || !status.at("job_worker_gpus").is_null()) return;
    for (const auto& worker : status.at("workers")) {
      for (const auto& [name, amount] : worker.at("resources").get<Offers>())
        offers[name] = std::max(offers[name], amount);
    }
    if (first_unmet(file, offers) == nullptr) return;
    std::this_thread::sleep_for(status_interval);
  }
  require_offers(file, offers, ", or first start a worker with that flag");
}

}  // namespace weft::detail::cli
