#include "common/net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "common/net/protocol_error.hpp"

namespace weft::detail {
namespace {

[[noreturn]] void fail() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw ProtocolError{std::string{"TLS failed: "} + (reason != nullptr ? reason : "the peer ended it")};
}

}  // namespace

struct Tls::Callbacks {
  static SSL_SESSION* session_for(SSL* ssl) {
    constexpr std::array<unsigned char, 2> aes_128_gcm_sha256{0x13, 0x01};
    const std::string& key = static_cast<const Tls*>(SSL_get_app_data(ssl))->key_;
    SSL_SESSION* session = SSL_SESSION_new();
    if (session == nullptr) return nullptr;
    SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(key.data()), key.size());
    SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, aes_128_gcm_sha256.data()));
    SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION);
    return session;
  }

  static int offer(SSL* ssl, const EVP_MD*, const unsigned char** identity, std::size_t* size, SSL_SESSION** session) {
    *identity = reinterpret_cast<const unsigned char*>("weft");
    *size = 4;
    *session = session_for(ssl);
    return *session != nullptr ? 1 : 0;
  }

  static int find(SSL* ssl, const unsigned char*, std::size_t, SSL_SESSION** session) {
    *session = session_for(ssl);
    return *session != nullptr ? 1 : 0;
  }

  static SSL_CTX* context() {
    static SSL_CTX* const shared = [] {
      SSL_CTX* made = SSL_CTX_new(TLS_method());
      if (made == nullptr) fail();
      SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
      SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256");
      SSL_CTX_set_num_tickets(made, 0);
      SSL_CTX_set_psk_use_session_callback(made, offer);
      SSL_CTX_set_psk_find_session_callback(made, find);
      return made;
    }();
    return shared;
  }
};

Tls::Tls(bool listener, std::string key) : key_{std::move(key)}, ssl_{SSL_new(Callbacks::context())} {
  if (ssl_ == nullptr) fail();
  SSL_set_app_data(ssl_, this);
  SSL_set_bio(ssl_, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (listener) {
    SSL_set_accept_state(ssl_);
  } else {
    // No authority is trusted, so a listener that shows a certificate instead of knowing the key is refused.
    SSL_set_verify(ssl_, SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(ssl_);
    SSL_do_handshake(ssl_);
  }
}

Tls::~Tls() { SSL_free(ssl_); }

bool Tls::established() const { return SSL_is_init_finished(ssl_) == 1; }

void Tls::feed(std::string_view ciphertext) {
  if (BIO_write(SSL_get_rbio(ssl_), ciphertext.data(), static_cast<int>(ciphertext.size())) < 0) fail();
}

std::size_t Tls::decrypt(std::span<char> plaintext) {
  std::size_t count = 0;
  ERR_clear_error();
  if (SSL_read_ex(ssl_, plaintext.data(), plaintext.size(), &count) == 1) return count;
  if (SSL_get_error(ssl_, 0) != SSL_ERROR_WANT_READ) fail();
  return 0;
}

void Tls::encrypt(std::string_view plaintext) {
  std::size_t count = 0;
  if (!plaintext.empty() && SSL_write_ex(ssl_, plaintext.data(), plaintext.size(), &count) != 1) fail();
}

Bytes Tls::take_ciphertext() {
  BIO* output = SSL_get_wbio(ssl_);
  const std::size_t size = BIO_ctrl_pending(output);
  if (size == 0) return {};
  Bytes bytes = Bytes::uninitialized(size);
  BIO_read(output, bytes.data(), static_cast<int>(size));
  return bytes;
}

}  // namespace weft::detail
