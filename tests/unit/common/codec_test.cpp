#include "common/protocol/codec.hpp"

#include <cstdint>
#include <string>
#include <vector>

#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace weft::detail {
namespace {

std::string message_of(const Report& report) {
  constexpr std::size_t frame_prefix_size = 8;
  return fuzz::flattened(Encoder{}.report(report)).substr(frame_prefix_size);
}

/// A message that submits one task for each of these places in a map.
std::string submission_of(const std::vector<std::uint32_t>& map_positions) {
  Report report;
  for (const std::uint32_t position : map_positions) report.submits.emplace_back().hints.map_position = position;
  return message_of(report);
}

}  // namespace

TEST_CASE("places in a map arrive in any order, and take no room while they follow each other") {
  const std::vector<std::uint32_t> sent{0, 1, 2, 3, 0, 0, 900, 901, 7, 7, UINT32_MAX, 0, 1, 2};
  const std::string message = submission_of(sent);
  Decoder decoder;
  decoder.parse({message, {}});
  std::vector<std::uint32_t> received;
  for (const TaskSpec& spec : decoder.report().submits) received.push_back(spec.hints.map_position);
  CHECK(received == sent);

  std::vector<std::uint32_t> in_order;
  for (std::uint32_t position = 1; position <= 1000; ++position) in_order.push_back(position);
  CHECK(submission_of(in_order).size() < submission_of(std::vector<std::uint32_t>(1000)).size() + 8);
}

TEST_CASE("the usual policy of an actor's call is not spelled out, and any other is") {
  TaskPolicy after_setup = *actor_call_policy();
  after_setup.setup = TaskId{7};
  Report report;
  report.submits.resize(3);
  report.submits[0].policy = actor_call_policy();
  report.submits[2].policy = std::make_shared<const TaskPolicy>(after_setup);
  const std::string message = message_of(report);
  Decoder decoder;
  decoder.parse({message, {}});
  const std::vector<TaskSpec>& received = decoder.report().submits;
  REQUIRE(received.size() == 3);
  CHECK(received[0].policy == actor_call_policy());
  CHECK(received[1].policy == nullptr);
  REQUIRE(is_actor_call(received[2].policy));
  CHECK(received[2].policy->setup == TaskId{7});
}

}  // namespace weft::detail
