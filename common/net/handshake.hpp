#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/net/frame.hpp"
#include "common/net/protocol_error.hpp"

namespace weft::detail {

inline constexpr std::uint16_t protocol_version = 2;

/// The secret and the settings that all processes of one cluster share.
struct Credentials {
  std::string token;
  bool tls = false;
};

/// 256 random bits, in hex.
[[nodiscard]] std::string make_token();

/// The peer is not of this cluster or this version. Trying again would not help.
class Refused : public ProtocolError {
 public:
  using ProtocolError::ProtocolError;
};

/// Both ends prove that they know the token, without sending it, and without I/O:
///
///     both      "WEFT", u16 version, u16 flags, then a nonce
///     caller    HMAC(token, "caller", flags, both nonces)
///     listener  HMAC(token, "listener", flags, both nonces)
///
/// The listener sends second in each step, so an unauthenticated peer learns nothing that depends on the token.
class Handshake {
 public:
  enum class Side : std::uint8_t { caller, listener };

  /// A listener answers a web browser with `browser_hint`.
  Handshake(Side side, Credentials credentials, std::string browser_hint = {});

  /// Consumes the bytes that have arrived. Returns true once the peer is authenticated. Throws ProtocolError or
  /// Refused, and `take_output` then has the reason for the peer.
  [[nodiscard]] bool advance(FrameReader& reader);

  [[nodiscard]] FrameParts take_output() { return std::exchange(output_, {}); }

  /// A secret for this connection alone, once it is authenticated.
  [[nodiscard]] std::string session_key() const { return sign("session"); }

 private:
  void greet();
  void check_preamble(std::string_view preamble);
  [[nodiscard]] std::string sign(std::string_view purpose) const;

  Side side_;
  Credentials credentials_;
  std::string browser_hint_;
  std::string own_nonce_;
  std::string peer_nonce_;
  bool preamble_seen_ = false;
  FrameParts output_;
};

}  // namespace weft::detail
