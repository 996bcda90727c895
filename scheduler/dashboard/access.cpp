#include "scheduler/dashboard/access.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/net/handshake.hpp"

namespace weft::detail::dashboard {
namespace {

// Cookies ignore ports, so all the clusters that a laptop has been tunnelled to share this one. It has the keys that
// were used last, with dots between them.
constexpr std::string_view cookie_start = "weft_keys=";
constexpr std::size_t max_keys = 8;
constexpr std::size_t key_length = 32;

std::vector<std::string> keys_in_cookies(const Request& request) {
  std::vector<std::string> keys;
  for (const std::string& cookie : split(request.cookies, ';')) {
    if (!cookie.starts_with(cookie_start)) continue;
    for (std::string& key : split(std::string_view{cookie}.substr(cookie_start.size()), '.')) {
      if (key.size() == key_length && key.find_first_not_of("0123456789abcdef") == key.npos)
        keys.push_back(std::move(key));
    }
  }
  return keys;
}

// Takes the same time wherever they differ.
bool is_secret(std::string_view offer, std::string_view secret) {
  if (offer.size() != secret.size()) return false;
  volatile int difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference = difference | (offer[i] ^ secret[i]);
  return difference == 0;
}

}  // namespace

Access::Access(std::string token) : token_{std::move(token)}, view_key_{make_token().substr(0, key_length)} {}

bool Access::admits(const Request& request) const {
  constexpr std::string_view bearer = "Bearer ";
  std::vector<std::string> offers = keys_in_cookies(request);
  offers.insert(offers.end(), {request.parameter("token"), request.parameter("key")});
  if (::strncasecmp(request.authorization.c_str(), bearer.data(), bearer.size()) == 0)
    offers.emplace_back(trimmed(std::string_view{request.authorization}.substr(bearer.size())));

  return std::any_of(offers.begin(), offers.end(),
                     [&](const std::string& offer) { return is_secret(offer, token_) || is_secret(offer, view_key_); });
}

// Without a Path, it belongs to the folder at which the browser sees the page, whatever proxy lies between.
std::string Access::cookie(const Request& request) const {
  std::vector<std::string> keys{view_key_};
  for (const std::string& key : keys_in_cookies(request)) {
    if (keys.size() < max_keys && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return fmt::format("{}{}; Max-Age=604800; HttpOnly; SameSite=Lax", cookie_start, joined(keys, "."));
}

}  // namespace weft::detail::dashboard
