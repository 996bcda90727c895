// The only file that includes Boost. Beast's parser and compressor are header-only and work on bytes in memory.

#include "scheduler/dashboard/http/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/zlib/deflate_stream.hpp>
#include <boost/crc.hpp>
#include <charconv>
#include <cstdint>
#include <limits>

#include "common/base/text.hpp"

namespace weft::detail::dashboard {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

std::string_view to_view(beast::string_view text) { return {text.data(), text.size()}; }

/// Replaces each %XX by its byte. A % without two hexadecimal digits after it stays as it is.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    if (text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

std::map<std::string, std::string> parse_query(std::string_view text) {
  std::map<std::string, std::string> query;
  for (std::string& pair : split(text, '&')) {
    std::ranges::replace(pair, '+', ' ');
    const std::size_t equals = pair.find('=');
    query.emplace(percent_decoded(pair.substr(0, equals)),
                  equals == pair.npos ? std::string{} : percent_decoded(pair.substr(equals + 1)));
  }
  return query;
}

/// `text` in the gzip format of RFC 1952, or nothing if the compressor fails.
std::optional<std::string> gzip(std::string_view text) {
  // The magic number, the deflate method, no flags, no time, no extra flags, and Unix.
  constexpr std::string_view header{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10};
  beast::zlib::deflate_stream compressor;
  std::string bytes{header};
  bytes.resize(header.size() + compressor.upper_bound(text.size()));

  beast::zlib::z_params buffers;
  buffers.next_in = text.data();
  buffers.avail_in = text.size();
  buffers.next_out = bytes.data() + header.size();
  buffers.avail_out = bytes.size() - header.size();
  beast::error_code error;
  compressor.write(buffers, beast::zlib::Flush::finish, error);
  if (error != beast::zlib::error::end_of_stream) return std::nullopt;
  bytes.resize(header.size() + buffers.total_out);

  // The trailer is the checksum and the length of the text, both little-endian.
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  for (const std::size_t word : {std::size_t{crc.checksum()}, text.size()}) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

}  // namespace

std::optional<Request> parse_request(std::string_view head) {
  http::request_parser<http::empty_body> parser;
  // HttpServer limits the size of the head, and no body is ever read.
  parser.header_limit(std::numeric_limits<std::uint32_t>::max());
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  beast::error_code error;
  parser.put(boost::asio::const_buffer{head.data(), head.size()}, error);
  if (error || !parser.is_header_done()) return std::nullopt;

  const auto& message = parser.get();
  std::string_view target = to_view(message.target());
  target = target.substr(0, target.find('#'));
  const std::size_t query_start = std::min(target.find('?'), target.size());
  return Request{.method = std::string{to_view(message.method_string())},
                 .path = percent_decoded(target.substr(0, query_start)),
                 .query = parse_query(target.substr(std::min(query_start + 1, target.size()))),
                 .authorization = std::string{to_view(message[http::field::authorization])},
                 .cookies = std::string{to_view(message[http::field::cookie])},
                 .accepts_gzip = to_view(message[http::field::accept_encoding]).find("gzip") != target.npos};
}

std::string serialize_response(const Request& request, Response response) {
  if (request.accepts_gzip && !response.body.empty()) {
    if (std::optional<std::string> compressed = gzip(response.body)) {
      response.body = std::move(*compressed);
      response.headers.emplace("Content-Encoding", "gzip");
    }
  }
  std::string bytes = fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Length: {}\r\nContent-Type: {}\r\n",
                                  response.status, to_view(http::obsolete_reason(http::int_to_status(response.status))),
                                  response.body.size(), response.content_type);
  for (const auto& [name, value] : response.headers) bytes += fmt::format("{}: {}\r\n", name, value);
  bytes += "\r\n";
  if (request.method != "HEAD") bytes += response.body;
  return bytes;
}

}  // namespace weft::detail::dashboard
