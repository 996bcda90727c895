#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <weft/detail/bytes.hpp>

struct ssl_st;

namespace weft::detail {

/// TLS 1.3 from a pre-shared key, with an ephemeral key exchange and no certificates. It does no I/O.
/// Its functions throw ProtocolError.
class Tls {
 public:
  Tls(bool listener, std::string key);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls();

  [[nodiscard]] bool established() const;

  void feed(std::string_view ciphertext);
  /// Returns how many bytes it wrote to `plaintext`, or zero if it needs more input.
  [[nodiscard]] std::size_t decrypt(std::span<char> plaintext);

  /// Call this only once the session is established.
  void encrypt(std::string_view plaintext);
  [[nodiscard]] Bytes take_ciphertext();

 private:
  struct Callbacks;

  std::string key_;
  ssl_st* ssl_;
};

}  // namespace weft::detail
