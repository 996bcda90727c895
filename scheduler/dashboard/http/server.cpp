#include "scheduler/dashboard/http/server.hpp"

#include <algorithm>
#include <array>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/write.hpp>

namespace weft::detail::dashboard {
namespace {

constexpr std::size_t max_connections = 128;
constexpr std::size_t max_head_bytes = std::size_t{32} << 10;
constexpr Duration max_connection_lifetime = std::chrono::seconds{20};

Response head_too_large() {
  return {.status = 431,
          .body = "The request has over 32 KiB of headers. Clear the browser's cookies for this host.\n"};
}

}  // namespace

struct HttpServer::HttpConnection {
  enum class State : std::uint8_t {
    reading,   ///< The request's head is incomplete.
    deferred,  ///< The handler has no response yet.
    writing,
    lingering,  ///< The response is sent. Input is discarded until the client closes the connection.
  };

  explicit HttpConnection(EventLoop& loop) : socket{loop.context()} {}

  asio::ip::tcp::socket socket;
  State state = State::reading;
  Time deadline = Clock::now() + max_connection_lifetime;
  std::array<char, 4096> read_buffer{};
  std::string head;  ///< The request's line and headers, as far as they have been read.
  Request request;
  Time arrived{};
  std::string response_bytes;
};

HttpServer::HttpServer(EventLoop& loop, const std::string& host, PortRange ports, Handler handler)
    : loop_{loop},
      handler_{std::move(handler)},
      expiry_timer_{loop, [this] { close_expired(); }},
      listener_{
          loop,
          host,
          ports,
          {[this](FileDescriptor descriptor) { accept(std::move(descriptor)); }, [this] { return evict_one(); }}} {}

HttpServer::~HttpServer() {
  while (evict_one()) continue;
}

void HttpServer::accept(FileDescriptor descriptor) {
  if (connections_.size() == max_connections) evict_one();
  const auto connection = std::make_shared<HttpConnection>(loop_);
  asio::error_code error;
  // Reading and writing ignore the address family, so v6 serves for IPv4 too.
  connection->socket.assign(asio::ip::tcp::v6(), descriptor.get(), error);
  if (error) return;
  (void)descriptor.release();
  connections_.push_back(connection);
  if (connections_.size() == 1) expiry_timer_.set(connection->deadline);
  read(connection);
}

bool HttpServer::evict_one() {
  if (connections_.empty()) return false;
  const auto idle = std::find_if(connections_.begin(), connections_.end(), [](const ConnectionPtr& connection) {
    return connection->state == HttpConnection::State::reading || connection->state == HttpConnection::State::lingering;
  });
  close(ConnectionPtr{idle != connections_.end() ? *idle : connections_.front()});
  return true;
}

void HttpServer::read(const ConnectionPtr& connection) {
  const auto on_read = [this, connection](asio::error_code error, std::size_t size) {
    if (!connection->socket.is_open()) return;
    if (error) return close(connection);
    if (connection->state == HttpConnection::State::lingering) return read(connection);

    // The empty line that ends the head may start in the last two bytes of the previous read.
    std::string& head = connection->head;
    const std::size_t search_from = head.size() - std::min<std::size_t>(head.size(), 2);
    head.append(connection->read_buffer.data(), size);
    if (head.find("\n\r\n", search_from) == head.npos && head.find("\n\n", search_from) == head.npos)
      return head.size() < max_head_bytes ? read(connection) : respond(connection, head_too_large());

    std::optional<Request> request = parse_request(head);
    if (!request) return respond(connection, {.status = 400});
    connection->request = std::move(*request);
    connection->arrived = Clock::now();
    handle(connection);
  };
  connection->socket.async_read_some(asio::buffer(connection->read_buffer), on_read);
}

void HttpServer::handle(const ConnectionPtr& connection) {
  connection->state = HttpConnection::State::deferred;
  try {
    if (std::optional<Response> response = handler_(connection->request, connection->arrived))
      respond(connection, std::move(*response));
  } catch (const std::exception&) {
    // An exception that left the event loop would end the scheduler's process.
    respond(connection, {.status = 500});
  }
}

void HttpServer::respond(const ConnectionPtr& connection, Response response) {
  connection->state = HttpConnection::State::writing;
  connection->response_bytes = serialize_response(connection->request, std::move(response));
  const auto on_written = [this, connection](asio::error_code error, std::size_t) {
    if (!connection->socket.is_open()) return;
    // Closing with input unread would reset the connection, and the client could lose the response.
    if (!error) connection->socket.shutdown(asio::socket_base::shutdown_send, error);
    if (error) return close(connection);
    connection->state = HttpConnection::State::lingering;
    read(connection);
  };
  asio::async_write(connection->socket, asio::buffer(connection->response_bytes), on_written);
}

void HttpServer::retry_deferred() {
  for (const ConnectionPtr& connection : connections_) {
    if (connection->state == HttpConnection::State::deferred) handle(connection);
  }
}

bool HttpServer::is_writing() const {
  return std::ranges::any_of(connections_, [](const ConnectionPtr& connection) {
    return connection->state == HttpConnection::State::writing;
  });
}

void HttpServer::close(const ConnectionPtr& connection) {
  asio::error_code ignored;
  connection->socket.close(ignored);
  connections_.remove(connection);
}

void HttpServer::close_expired() {
  while (!connections_.empty() && connections_.front()->deadline <= Clock::now())
    close(ConnectionPtr{connections_.front()});
  if (!connections_.empty()) expiry_timer_.set(connections_.front()->deadline);
}

}  // namespace weft::detail::dashboard
