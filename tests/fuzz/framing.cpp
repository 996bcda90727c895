// However a stream is cut into reads, it gives the same frames.

#include "common/base/check.hpp"
#include "common/protocol/codec.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace weft::detail;

std::vector<std::string> frames_of(std::string_view stream, std::size_t piece) {
  std::vector<std::string> frames;
  FrameReader reader;
  reader.limits = {8192, 8, 2 * Value::block_threshold};
  try {
    feed(reader, stream, piece, [&] {
      while (const std::optional<Frame> frame = reader.next())
        frames.push_back(std::string{frame->message} + flattened(frame->attachments));
    });
  } catch (const ProtocolError&) {
    frames.emplace_back("refused");
  }
  return frames;
}

bool run(std::string_view input) {
  const std::vector<std::string> at_once = frames_of(input, input.size());
  WEFT_CHECK(frames_of(input, 1 + input.size() % 13 + input.size() / 64) == at_once);
  return !at_once.empty() && at_once.back() != "refused";
}

std::vector<std::string> samples() {
  Encoder encoder;
  const auto with = [&](Value value) {
    return flattened(encoder.delivery({{.id = TaskId{1}, .value = std::move(value)}}));
  };
  const Bytes block{std::string(Value::block_threshold, 'b')};
  return {with({}) + with({Bytes{"small"}}), with({Bytes{std::string(3000, 'h')}}) + with({}),
          with({Bytes{}, {block}}) + with({})};
}

}  // namespace

const Target framing{run, samples};

}  // namespace fuzz
