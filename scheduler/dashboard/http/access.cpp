#include "scheduler/dashboard/http/access.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/net/handshake.hpp"

namespace weft::detail::dashboard {
namespace {

// Cookies ignore ports, so all the dashboards that a browser reaches through localhost share one cookie. The cookie
// holds the most recently used view keys, separated by dots.
constexpr std::string_view cookie_prefix = "weft_keys=";
constexpr std::size_t max_keys = 8;
constexpr std::size_t key_length = 32;

std::vector<std::string> keys_in_cookies(const Request& request) {
  std::vector<std::string> keys;
  for (const std::string& cookie : split(request.cookies, ';')) {
    if (!cookie.starts_with(cookie_prefix)) continue;
    for (std::string& key : split(std::string_view{cookie}.substr(cookie_prefix.size()), '.')) {
      if (key.size() == key_length && key.find_first_not_of("0123456789abcdef") == key.npos)
        keys.push_back(std::move(key));
    }
  }
  return keys;
}

// The time taken does not depend on where the strings differ, so timing reveals nothing of the secret.
bool constant_time_equal(std::string_view candidate, std::string_view secret) {
  if (candidate.size() != secret.size()) return false;
  volatile int difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference = difference | (candidate[i] ^ secret[i]);
  return difference == 0;
}

}  // namespace

AccessControl::AccessControl(std::string token)
    : token_{std::move(token)}, view_key_{make_token().substr(0, key_length)} {}

bool AccessControl::is_authorized(const Request& request) const {
  constexpr std::string_view bearer = "Bearer ";
  std::vector<std::string> candidates = keys_in_cookies(request);
  candidates.insert(candidates.end(), {request.parameter("token"), request.parameter("key")});
  if (::strncasecmp(request.authorization.c_str(), bearer.data(), bearer.size()) == 0)
    candidates.emplace_back(trimmed(std::string_view{request.authorization}.substr(bearer.size())));

  return std::any_of(candidates.begin(), candidates.end(), [&](const std::string& candidate) {
    return constant_time_equal(candidate, token_) || constant_time_equal(candidate, view_key_);
  });
}

// The cookie has no Path, so the browser scopes it to the page's folder, including any prefix that a proxy adds.
std::string AccessControl::cookie(const Request& request) const {
  std::vector<std::string> keys{view_key_};
  for (const std::string& key : keys_in_cookies(request)) {
    if (keys.size() < max_keys && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return fmt::format("{}{}; Max-Age=604800; HttpOnly; SameSite=Lax", cookie_prefix, joined(keys, "."));
}

}  // namespace weft::detail::dashboard
