#include "common/net/listener.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/os/fork.hpp"

namespace weft::detail {
namespace {

using asio::ip::tcp;

std::vector<asio::ip::address> addresses_for(asio::io_context& context, const std::string& host) {
  if (host.empty()) return {asio::ip::address_v6::any(), asio::ip::address_v4::any()};
  asio::error_code error;
  const asio::ip::address numeric = asio::ip::make_address(host, error);
  if (!error) return {numeric};
  std::vector<asio::ip::address> addresses;
  for (const auto& entry : tcp::resolver{context}.resolve(host, "0", tcp::resolver::numeric_service, error)) {
    addresses.push_back(entry.endpoint().address());
  }
  if (error)
    throw Error{fmt::format("cannot listen on '{}': {}. Give an address of this machine.", host, error.message())};
  return addresses;
}

asio::error_code listen_on(tcp::acceptor& acceptor, const tcp::endpoint& endpoint) {
  asio::error_code error;
  asio::error_code ignored;
  acceptor.close(ignored);
  acceptor.open(endpoint.protocol(), error);
  if (error) return error;
  ::fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  close_on_fork(acceptor.native_handle());
  acceptor.set_option(tcp::acceptor::reuse_address{true}, ignored);
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only{false}, ignored);
  acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  return error;
}

}  // namespace

struct Listener::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, Handlers given)
      : acceptor{loop.context()}, pause{loop, [this] { accept(); }}, handlers{std::move(given)} {}

  void accept() {
    acceptor.async_accept([weak = weak_from_this()](const asio::error_code& error, tcp::socket socket) {
      const std::shared_ptr<State> self = weak.lock();
      if (!self) return;
      if (error) return self->recover(error);
      self->handlers.accepted(FileDescriptor{socket.release()});
      self->accept();
    });
  }

  void recover(const asio::error_code& error) {
    if (Clock::now() >= next_warning) {
      log::warning("cannot accept a connection: {}. Trying again; if it lasts, raise `ulimit -n`.", error.message());
      next_warning = Clock::now() + std::chrono::minutes{1};
    }
    pause.set(std::chrono::milliseconds{handlers.make_room() ? 1 : 100});
  }

  tcp::acceptor acceptor;
  Timer pause;
  Handlers handlers;
  Time next_warning{};
};

Listener::Listener(EventLoop& loop, const std::string& host, PortRange ports, Handlers handlers)
    : state_{std::make_shared<State>(loop, std::move(handlers))} {
  const std::vector<asio::ip::address> addresses = addresses_for(loop.context(), host);
  asio::error_code error;
  for (std::uint32_t port = ports.first; port <= ports.last; ++port) {
    for (const asio::ip::address& address : addresses) {
      error = listen_on(state_->acceptor, {address, static_cast<std::uint16_t>(port)});
      if (!error) {
        state_->accept();
        return;
      }
      if (error == asio::error::address_in_use) break;
    }
  }
  const std::string where = host.empty() ? host_name() : host;
  if (error != asio::error::address_in_use) {
    throw Error{fmt::format("cannot listen on {}: {}. Check the host, interface and port.", where, error.message())};
  }
  if (ports.first == ports.last) {
    throw Error{fmt::format("port {} on {} is already in use. Choose another, or 0 for any.", ports.first, where)};
  }
  throw Error{fmt::format("the port range {}:{} on {} is used up. Widen it.", ports.first, ports.last, where)};
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const { return state_->acceptor.local_endpoint().port(); }

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace weft::detail
