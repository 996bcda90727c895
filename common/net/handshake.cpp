#include "common/net/handshake.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/random.h>
#include <wire.pb.h>

#include <array>
#include <cerrno>

#include <weft/error.hpp>

#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

// Otherwise `exit` would free OpenSSL's state while weft's threads still use it.
[[maybe_unused]] const int openssl_outlives_main = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

struct Preamble {
  std::array<char, 4> magic{'W', 'E', 'F', 'T'};
  std::uint16_t version = protocol_version;
  std::uint16_t tls = 0;
};

constexpr std::size_t nonce_size = 32;
constexpr const char* wrong_token =
    "wrong token: the two ends belong to different clusters. Use the scheduler file that this scheduler wrote";

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (::getentropy(bytes.data(), count) != 0) throw Error{"the system gives no random bytes: " + error_text(errno)};
  return bytes;
}

bool is_http(std::string_view start) {
  return start.starts_with("GET ") || start.starts_with("HEAD ") || start.starts_with("POST ");
}

}  // namespace

std::string make_token() {
  std::string token;
  for (const char byte : random_bytes(32)) token += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return token;
}

Handshake::Handshake(Side side, Credentials credentials, std::string browser_hint)
    : side_{side},
      credentials_{std::move(credentials)},
      browser_hint_{std::move(browser_hint)},
      own_nonce_{random_bytes(nonce_size)} {
  if (side_ == Side::caller) greet();
}

void Handshake::greet() {
  const Preamble preamble{.tls = credentials_.tls};
  output_.emplace_back(&preamble, sizeof preamble);
  wire::Handshake message;
  message.set_nonce(own_nonce_);
  output_.push_back(make_frame(message).front());
}

void Handshake::check_preamble(std::string_view bytes) {
  if (side_ == Side::listener && is_http(bytes)) {
    output_.emplace_back(fmt::format(
        "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
        browser_hint_.size(), browser_hint_));
    throw ProtocolError{"it is a web browser"};
  }
  Preamble preamble;
  std::memcpy(static_cast<void*>(&preamble), bytes.data(), sizeof preamble);
  if (preamble.magic != Preamble{}.magic) throw ProtocolError{"it does not speak weft's protocol"};
  if (side_ == Side::listener) greet();
  if (preamble.version != protocol_version) {
    throw Refused{
        fmt::format("wrong protocol version: it speaks {} and this process {}. Use one release of weft for both",
                    preamble.version, protocol_version)};
  }
  if (preamble.tls != static_cast<std::uint16_t>(credentials_.tls)) {
    throw Refused{"one end wants TLS and the other does not. Use the scheduler file as the scheduler wrote it"};
  }
}

bool Handshake::advance(FrameReader& reader) {
  if (!preamble_seen_) {
    const std::optional<std::string_view> preamble = reader.raw(sizeof(Preamble));
    if (!preamble) return false;
    check_preamble(*preamble);
    preamble_seen_ = true;
  }
  const bool calling = side_ == Side::caller;
  while (const std::optional<Frame> frame = reader.next()) {
    wire::Handshake in;
    wire::Handshake out;
    if (!in.ParseFromArray(frame->message.data(), static_cast<int>(frame->message.size()))) {
      throw ProtocolError{"its handshake is malformed"};
    }
    if (peer_nonce_.empty()) {
      if (in.nonce().size() != nonce_size) throw ProtocolError{"its handshake has no nonce"};
      peer_nonce_ = in.nonce();
      if (!calling) continue;
      out.set_proof(sign("caller"));
      output_.push_back(make_frame(out).front());
      continue;
    }
    const std::string expected = sign(calling ? "listener" : "caller");
    const bool proven =
        in.proof().size() == expected.size() && CRYPTO_memcmp(in.proof().data(), expected.data(), expected.size()) == 0;
    if (!calling) {
      if (proven) out.set_proof(sign("listener"));
      out.set_wrong_token(!proven);
      output_.push_back(make_frame(out).front());
    }
    if (!proven) throw Refused{wrong_token};
    return true;
  }
  return false;
}

std::string Handshake::sign(std::string_view purpose) const {
  const bool calling = side_ == Side::caller;
  const std::string text = fmt::format("weft {} {} {} {}{}", protocol_version, credentials_.tls, purpose,
                                       calling ? own_nonce_ : peer_nonce_, calling ? peer_nonce_ : own_nonce_);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (HMAC(EVP_sha256(), credentials_.token.data(), static_cast<int>(credentials_.token.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), &size) == nullptr) {
    throw ProtocolError{"OpenSSL cannot compute HMAC-SHA256"};
  }
  return {digest.begin(), digest.begin() + size};
}

}  // namespace weft::detail
