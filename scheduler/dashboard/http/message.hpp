#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

/// HTTP requests and responses, and their conversion from and to bytes. Nothing here does I/O.
namespace weft::detail::dashboard {

/// The parts of a request's line and headers that the dashboard uses.
struct Request {
  std::string method{};
  std::string path{};                          ///< Percent-decoded, and without the query.
  std::map<std::string, std::string> query{};  ///< Percent-decoded. A repeated parameter keeps its first value.
  std::string authorization{};                 ///< The Authorization header.
  std::string cookies{};                       ///< The Cookie header.
  bool accepts_gzip = false;

  /// The value of a query parameter, or an empty string if the parameter is absent.
  [[nodiscard]] std::string parameter(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? std::string{} : found->second;
  }
};

struct Response {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body{};
  std::map<std::string, std::string> headers{};
};

/// Parses a request's line and headers, and ignores any bytes after them. Returns nothing if they are malformed.
[[nodiscard]] std::optional<Request> parse_request(std::string_view head);

/// The bytes that answer `request` and announce that the connection will close. The body is compressed if the request
/// accepts gzip, and is left out if the method is HEAD.
[[nodiscard]] std::string serialize_response(const Request& request, Response response);

}  // namespace weft::detail::dashboard
