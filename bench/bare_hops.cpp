#include "bench/bare_hops.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "bench/timing.hpp"
#include "common/os/file_descriptor.hpp"

namespace bench {
namespace {

using weft::detail::FileDescriptor;
using Message = std::array<char, 64>;

constexpr long warm_up_rounds = 200;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

struct Link {
  FileDescriptor near;
  FileDescriptor far;
};

Link connect_over_loopback() {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;

  const FileDescriptor listener{checked(::socket(AF_INET, SOCK_STREAM, 0), "socket")};
  checked(::bind(listener.get(), generic, size), "bind");
  checked(::listen(listener.get(), 1), "listen");
  checked(::getsockname(listener.get(), generic, &size), "getsockname");

  Link link;
  link.near = FileDescriptor{checked(::socket(AF_INET, SOCK_STREAM, 0), "socket")};
  checked(::connect(link.near.get(), generic, size), "connect");
  link.far = FileDescriptor{checked(::accept(listener.get(), nullptr, nullptr), "accept")};
  const int on = 1;
  for (const int end : {link.near.get(), link.far.get()}) {
    checked(::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  }
  return link;
}

bool transmit(const FileDescriptor& socket) {
  const Message message{};
  return ::send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL) == std::ssize(message);
}

bool receive(const FileDescriptor& socket) {
  Message message;
  return ::recv(socket.get(), message.data(), message.size(), MSG_WAITALL) == std::ssize(message);
}

}  // namespace

std::vector<double> time_bare_hops(long rounds) {
  Link first = connect_over_loopback();
  Link second = connect_over_loopback();

  // This process has threads, so its forked children make only system calls. Each child closes the sockets of the
  // other processes, so it reads the end of the stream when the process before it has exited.
  const pid_t scheduler = checked(::fork(), "fork");
  if (scheduler == 0) {
    first.near = {};
    second.far = {};
    while (receive(first.far) && transmit(second.near) && receive(second.near) && transmit(first.far)) continue;
    ::_exit(0);
  }
  first.far = {};
  second.near = {};
  const pid_t worker = checked(::fork(), "fork");
  if (worker == 0) {
    first.near = {};
    while (receive(second.far) && transmit(second.far)) continue;
    ::_exit(0);
  }
  second.far = {};

  std::vector<double> times;
  for (long round = -warm_up_rounds; round < rounds; ++round) {
    const double start = now();
    if (!transmit(first.near) || !receive(first.near)) {
      throw std::system_error{std::make_error_code(std::errc::connection_reset), "bare round trip"};
    }
    if (round >= 0) times.push_back(now() - start);
  }
  first.near = {};
  for (const pid_t child : {scheduler, worker}) ::waitpid(child, nullptr, 0);
  return times;
}

}  // namespace bench
