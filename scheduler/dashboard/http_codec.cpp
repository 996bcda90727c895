#include "scheduler/dashboard/http_codec.hpp"

#include <httplib.h>

#include <csignal>

namespace weft::detail::dashboard {
namespace {

// Which of these the base class declares depends on the library's version, so they cannot say `override`.
// NOLINTBEGIN(modernize-use-override)
class MemoryStream final : public httplib::Stream {
 public:
  explicit MemoryStream(std::string_view input) : input_{input} {}

  bool is_readable() const { return !input_.empty(); }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  void get_remote_ip_and_port(std::string&, int&) const {}
  void get_local_ip_and_port(std::string&, int&) const {}
  socket_t socket() const { return INVALID_SOCKET; }
  time_t duration() const { return 0; }

  ssize_t read(char* bytes, std::size_t size) {
    const std::size_t count = input_.copy(bytes, size);
    input_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, std::size_t size) {
    output.append(bytes, size);
    return static_cast<ssize_t>(size);
  }

  std::string output;

 private:
  std::string_view input_;
};
// NOLINTEND(modernize-use-override)

// Brotli at the library's setting takes a second for a large status, and ranges would multiply a response.
void decline_costly_extras(httplib::Request& request) {
  const bool takes_gzip = request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
  request.headers.erase("Accept-Encoding");
  if (takes_gzip) request.headers.emplace("Accept-Encoding", "gzip");
  request.ranges.clear();
}

}  // namespace

class HttpCodec::Engine final : public httplib::Server {
 public:
  std::optional<std::string> answer(std::string_view head, const HttpCodec::Handler& handler) {
    bool answered = true;
    set_pre_routing_handler([&](const httplib::Request& in, httplib::Response& out) {
      const std::optional<Response> response = handler({in.method,
                                                        in.path,
                                                        {in.params.begin(), in.params.end()},
                                                        in.get_header_value("Authorization"),
                                                        in.get_header_value("Cookie")});
      answered = response.has_value();
      if (response) {
        out.status = response->status;
        out.set_content(response->body, response->type);
        for (const auto& [name, value] : response->headers) out.set_header(name, value);
      }
      return HandlerResponse::Handled;
    });
    MemoryStream stream{head};
    process(*this, stream);
    return answered ? std::optional{std::move(stream.output)} : std::nullopt;
  }

 private:
  // Later versions also want the addresses of both ends.
  template <class Self>
  static void process(Self& self, MemoryStream& stream) {
    bool closed = false;
    if constexpr (std::is_invocable_v<decltype(&Self::process_request), Self&, MemoryStream&, bool, bool&,
                                      std::nullptr_t>)
      self.process_request(stream, true, closed, decline_costly_extras);
    else
      self.process_request(stream, "", 0, "", 0, true, closed, decline_costly_extras);
  }
};

// The library's server makes the whole process ignore SIGPIPE, and this process may be the user's.
HttpCodec::HttpCodec() {
  struct sigaction before {};
  ::sigaction(SIGPIPE, nullptr, &before);
  engine_ = std::make_unique<Engine>();
  ::sigaction(SIGPIPE, &before, nullptr);
}

HttpCodec::~HttpCodec() = default;

std::optional<std::string> HttpCodec::answer(std::string_view head, const Handler& handler) {
  return engine_->answer(head, handler);
}

}  // namespace weft::detail::dashboard
