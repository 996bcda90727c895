#include "tests/e2e/primitives/waits.hpp"

#include <algorithm>
#include <mutex>

#include <nlohmann/json.hpp>

namespace e2e {

void await_waiters(const weft::Client& client, long count, const std::string& words) {
  const auto matches = [&](const nlohmann::json& group) {
    return group.at("count") == count && group.at("reason").get<std::string>().find(words) != std::string::npos;
  };
  nlohmann::json groups;
  try {
    wait_until(std::to_string(count) + " wait for " + words, [&] {
      groups = nlohmann::json::parse(client.scheduler_info()).at("waiting");
      return std::any_of(groups.begin(), groups.end(), matches);
    });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{std::string{error.what()} + "; the waits are " + groups.dump()};
  }
}

long take_lock(const weft::Lock& lock) {
  const std::lock_guard guard{lock};
  return static_cast<long>(lock.fencing_token());
}
WEFT_TASK(take_lock);

long await_event(const weft::Event& event) {
  event.wait();
  return 1;
}
WEFT_TASK(await_event);

void set_event(const weft::Event& event) { event.set(); }
WEFT_TASK(set_event);

long hold_until(const weft::Lock& lock, const weft::Event& held, const weft::Event& gate) {
  const std::lock_guard guard{lock};
  held.set();
  gate.wait();
  return static_cast<long>(lock.fencing_token());
}
WEFT_TASK(hold_until);

}  // namespace e2e
