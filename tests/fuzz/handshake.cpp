// Nothing that was made without the token, a replay of a good exchange included, gets past either side.

#include "common/net/handshake.hpp"

#include "common/base/check.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

using namespace weft::detail;
using Side = Handshake::Side;

Credentials credentials() { return {"the token"}; }

bool run(std::string_view input) {
  bool well_formed = false;
  for (const Side side : {Side::caller, Side::listener}) {
    Handshake end{side, credentials(), "a hint"};
    FrameReader reader;
    try {
      feed(reader, input, 1 + input.size() % 50, [&] { WEFT_CHECK(!end.advance(reader)); });
    } catch (const Refused&) {
      well_formed = true;
    } catch (const ProtocolError&) {
      continue;
    }
  }
  return well_formed;
}

std::vector<std::string> samples() {
  Handshake caller{Side::caller, credentials()};
  Handshake listener{Side::listener, credentials()};
  FrameReader at_caller;
  FrameReader at_listener;
  std::vector<std::string> said(2);
  int authenticated = 0;
  const auto pass = [&](Handshake& from, Handshake& to, FrameReader& reader, std::string& record) {
    const std::string bytes = flattened(from.take_output());
    record += bytes;
    feed(reader, bytes, bytes.size(), [&] { authenticated += to.advance(reader) ? 1 : 0; });
  };
  for (int round = 0; round < 2; ++round) {
    pass(caller, listener, at_listener, said[0]);
    pass(listener, caller, at_caller, said[1]);
  }
  WEFT_CHECK(authenticated == 2 && caller.session_key() == listener.session_key());
  return said;
}

}  // namespace

const Target handshake{run, samples};

}  // namespace fuzz
