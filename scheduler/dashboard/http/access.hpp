#pragma once

#include <string>

#include "scheduler/dashboard/http/message.hpp"

namespace weft::detail::dashboard {

/// Authorizes the requests that carry the cluster's token or the view key. The view key is random and grants access
/// only to the dashboard, so it may appear in a log, a link or a cookie.
class AccessControl {
 public:
  explicit AccessControl(std::string token);

  [[nodiscard]] const std::string& view_key() const { return view_key_; }
  [[nodiscard]] bool is_authorized(const Request& request) const;
  /// The Set-Cookie value for an authorized request. It adds the view key to the keys in the request's cookie.
  [[nodiscard]] std::string cookie(const Request& request) const;

 private:
  std::string token_;
  std::string view_key_;
};

}  // namespace weft::detail::dashboard
