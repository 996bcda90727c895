#pragma once

#include <string>

#include "scheduler/dashboard/http_codec.hpp"

namespace weft::detail::dashboard {

/// Who may look: whoever has the cluster's token, or the view key. The key opens nothing but the dashboard, so it
/// may stand in a log, a link and a cookie.
class Access {
 public:
  explicit Access(std::string token);

  [[nodiscard]] const std::string& view_key() const { return view_key_; }
  [[nodiscard]] bool admits(const Request& request) const;
  /// The Set-Cookie value for a browser that has been admitted.
  [[nodiscard]] std::string cookie(const Request& request) const;

 private:
  std::string token_;
  std::string view_key_;
};

}  // namespace weft::detail::dashboard
