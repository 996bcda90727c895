#include "tests/e2e/faults/sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace e2e {
namespace {

using weft::detail::FileDescriptor;

void check(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
}

FileDescriptor tcp_socket() {
  FileDescriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  check(socket.get(), "socket");
  const int on = 1;
  check(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  return socket;
}

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  return address;
}

FileDescriptor bound_socket(int port) {
  FileDescriptor socket = tcp_socket();
  const sockaddr_in address = loopback(port);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  return socket;
}

int port_of(const FileDescriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

bool readable(const FileDescriptor& socket, std::chrono::milliseconds limit) {
  pollfd request{socket.get(), POLLIN, 0};
  return ::poll(&request, 1, static_cast<int>(std::max(limit, 0ms).count())) > 0;
}

std::string little_endian(std::uint32_t value, int size) {
  std::string bytes;
  for (int index = 0; index < size; ++index) bytes += static_cast<char>(value >> (8 * index));
  return bytes;
}

}  // namespace

Connection::Connection(int port) : socket_{tcp_socket()} {
  const sockaddr_in address = loopback(port);
  check(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
}

bool Connection::send(std::string_view bytes) const {
  return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

std::string Connection::receive() const {
  std::string bytes(65'536, '\0');
  bytes.resize(std::max<ssize_t>(::recv(socket_.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

std::string Connection::await_close(std::chrono::milliseconds limit) const {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string all;
  while (readable(socket_, std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()))) {
    const std::string bytes = receive();
    if (bytes.empty()) return all;
    all += bytes;
  }
  throw std::runtime_error{"the peer kept the connection open"};
}

void Connection::stop_sending() const { ::shutdown(socket_.get(), SHUT_WR); }

void Connection::hang_up() const { ::shutdown(socket_.get(), SHUT_RDWR); }

Listener::Listener(int port) : socket_{bound_socket(port)} { check(::listen(socket_.get(), SOMAXCONN), "listen"); }

int Listener::port() const { return port_of(socket_); }

std::optional<Connection> Listener::accept(std::chrono::milliseconds limit) const {
  if (!readable(socket_, limit)) return std::nullopt;
  return Connection{FileDescriptor{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}};
}

ClosedPort::ClosedPort() : socket_{bound_socket(0)} {}

int ClosedPort::port() const { return port_of(socket_); }

int free_ports(int count) {
  // Cases run side by side, so each starts its search at a place of its own.
  for (int first = 20'000 + ::getpid() % 1'000 * 10; first < 32'000; first += count) {
    try {
      for (int port = first; port < first + count; ++port) const Listener probe{port};
      return first;
    } catch (const std::system_error&) {
      continue;
    }
  }
  throw std::runtime_error{"no ports are free"};
}

std::string preamble(std::uint16_t version) { return "WEFT" + little_endian(version, 2) + little_endian(0, 2); }

std::string frame_header(std::uint32_t length, std::uint32_t attachments) {
  return little_endian(length, 4) + little_endian(attachments, 4);
}

}  // namespace e2e
