#include "common/net/connection.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include <atomic>
#include <mutex>

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>

#include "common/base/units.hpp"
#include "common/net/send_queue.hpp"
#include "common/os/fork.hpp"
#include "common/os/limits.hpp"
#include "common/os/running_time.hpp"

namespace weft::detail {
namespace {

using asio::ip::tcp;

Address address_of(const tcp::endpoint& endpoint) {
  asio::ip::address address = endpoint.address();
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
  }
  return {address.to_string(), endpoint.port()};
}

class TcpConnection final : public Connection, public std::enable_shared_from_this<TcpConnection> {
 public:
  TcpConnection(EventLoop& loop, Handshake::Side side, const Credentials& credentials, const std::string& browser_hint,
                Duration limit, Handlers handlers)
      : loop_{loop},
        socket_{loop.context()},
        deadline_{loop, [this, limit, due = running_time() + limit] { on_deadline(limit, due); }},
        handlers_{std::move(handlers)},
        handshake_{std::in_place, side, credentials, browser_hint},
        listener_{side == Handshake::Side::listener},
        wants_tls_{credentials.tls} {
    deadline_.set(limit);
  }

  // ThreadSanitizer cannot see the reference count, so the lock shows it that every other thread is done with the
  // mutex.
  ~TcpConnection() override { const std::lock_guard lock{mutex_}; }

  void connect(const Address& address) {
    peer_text_ = address.text();
    const auto try_each = [self = shared_from_this()](const auto& endpoints) {
      asio::async_connect(self->socket_, endpoints, [self](const asio::error_code& error, const tcp::endpoint&) {
        if (error)
          self->end({.reason = error.message(), .connection_refused = error == asio::error::connection_refused});
        else if (!self->closed_)
          self->begin();
      });
    };
    asio::error_code not_numeric;
    const asio::ip::address numeric = asio::ip::make_address(address.host, not_numeric);
    if (!not_numeric) return try_each(std::vector{tcp::endpoint{numeric, address.port}});
    resolver_.emplace(loop_.context());
    resolver_->async_resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service,
                             [self = shared_from_this(), try_each](const asio::error_code& error, const auto& found) {
                               if (error)
                                 self->end({error.message()});
                               else if (!self->closed_)
                                 try_each(found);
                             });
  }

  void adopt(FileDescriptor descriptor) {
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    ::getsockname(descriptor.get(), reinterpret_cast<sockaddr*>(&own), &size);
    asio::error_code error;
    socket_.assign(own.ss_family == AF_INET6 ? tcp::v6() : tcp::v4(), descriptor.get(), error);
    if (error) return loop_.post([self = shared_from_this(), error] { self->end({error.message()}); });
    (void)descriptor.release();
    peer_text_ = address_of(socket_.remote_endpoint(error)).text();
    begin();
  }

  void queue(FrameParts frame) override {
    const std::lock_guard lock{mutex_};
    if (closed_) return;
    send_queue_.add_frame(std::move(frame));
    backlog_.store(send_queue_.backlog(), std::memory_order_relaxed);
  }

  void flush() override {
    const std::lock_guard lock{mutex_};
    if (descriptor_ < 0 || awaiting_room_) return;
    // A failed write does not close the connection. The reading side does, once it has read the peer's last message.
    const SendQueue::Progress progress = send_queue_.write_to(descriptor_);
    backlog_.store(send_queue_.backlog(), std::memory_order_relaxed);
    if (progress == SendQueue::Progress::drained) return;
    awaiting_room_ = true;
    loop_.post([self = shared_from_this(), progress] {
      if (progress == SendQueue::Progress::broken)
        self->pause_reading(false);
      else
        self->await_room();
    });
  }

  [[nodiscard]] std::size_t backlog() const override { return backlog_.load(std::memory_order_relaxed); }

  void close() override {
    silent_ = true;
    const std::lock_guard lock{mutex_};
    if (std::exchange(closed_, true)) return;
    descriptor_ = -1;
    send_queue_ = {};
    backlog_ = 0;
    deadline_.set(never);
    asio::error_code ignored;
    socket_.close(ignored);
    // The handlers are destroyed later: one may be running now, and may own the objects that own this connection.
    loop_.post([self = shared_from_this()] { self->handlers_ = {}; });
  }

  // Closing with unread input would reset the connection, and the peer could lose the last message.
  void close_gracefully() override {
    if (closed_ || std::exchange(silent_, true)) return;
    deadline_.set(std::chrono::seconds{1});
    flush();
    if (!awaiting_room()) finish_writing();
    pause_reading(false);
  }

  void pause_reading(bool paused) override {
    paused_ = paused;
    if (!paused && !reading_ && descriptor_ >= 0) read();
  }

  void enable_keepalive(Duration limit) override {
    const int interval = static_cast<int>(std::clamp(to_seconds(limit) / 4, 1.0, 3600.0));
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, interval);
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(IPPROTO_TCP, TCP_KEEPCNT, 3);
  }

  [[nodiscard]] bool take_activity() override { return std::exchange(heard_, false); }

  [[nodiscard]] Address local_address() const override {
    asio::error_code ignored;
    return address_of(socket_.local_endpoint(ignored));
  }

  [[nodiscard]] std::string peer_text() const override { return peer_text_; }

 private:
  // A handshake is not charged for the time that this process has spent in a debugger.
  void on_deadline(Duration limit, Time due) {
    if (const Duration left = due - running_time(); left > Duration{} && !silent_)
      return deadline_.set(std::max<Duration>(left, std::chrono::milliseconds{10}));
    end({"no answer within " + format_duration(limit)});
  }

  void set_option(int layer, int name, int value) {
    ::setsockopt(socket_.native_handle(), layer, name, &value, sizeof value);
  }

  bool awaiting_room() {
    const std::lock_guard lock{mutex_};
    return awaiting_room_;
  }

  void finish_writing() { ::shutdown(socket_.native_handle(), SHUT_WR); }

  void begin() {
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    close_on_fork(socket_.native_handle());
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    {
      const std::lock_guard lock{mutex_};
      descriptor_ = socket_.native_handle();
    }
    send_handshake();
    read();
  }

  void end(const Ending& ending) {
    const auto self = shared_from_this();
    const bool tell = !silent_ && handlers_.closed;
    if (ending.misbehaved)
      close_gracefully();
    else
      close();
    if (tell) handlers_.closed(ending);
  }

  void await_room() {
    if (closed_) return;
    socket_.async_wait(tcp::socket::wait_write, [self = shared_from_this()](const asio::error_code&) {
      {
        const std::lock_guard lock{self->mutex_};
        self->awaiting_room_ = false;
      }
      self->flush();
      if (self->closed_ || self->awaiting_room()) return;
      if (self->silent_)
        self->finish_writing();
      else if (self->handlers_.drained)
        self->handlers_.drained();
    });
  }

  void read() {
    if (tls_ || silent_) scratch_.resize(std::size_t{64} << 10);
    const std::span<char> space = scratch_.empty() ? reader_.space() : std::span{scratch_};
    reading_ = true;
    socket_.async_read_some(
        asio::buffer(space.data(), space.size()),
        [self = shared_from_this()](const asio::error_code& error, std::size_t count) { self->on_read(error, count); });
  }

  void on_read(const asio::error_code& error, std::size_t count) {
    if (closed_) return;
    if (error) return end({error == asio::error::eof ? "the other end closed the connection" : error.message()});
    heard_ = true;
    try {
      if (!silent_) take_in(count);
    } catch (const Refused& refusal) {
      send_handshake();
      end({refusal.what(), true, true});
    } catch (const ProtocolError& violation) {
      send_handshake();
      end({violation.what(), false, true});
    } catch (const std::bad_alloc&) {
      const std::string limit = limit_behind(ENOMEM);
      end({"there is not enough memory for what it sent" + (limit.empty() ? "" : " (" + limit + ")"), false, true});
    }
    reading_ = false;
    if (!closed_ && !paused_) read();
  }

  void take_in(std::size_t count) {
    if (tls_) return take_in_encrypted({scratch_.data(), count});
    reader_.filled(count);
    if (handshake_ && !authenticate()) return;
    deliver();
  }

  void send_handshake() {
    if (!handshake_) return;
    {
      const std::lock_guard lock{mutex_};
      send_queue_.add_raw(handshake_->take_output());
    }
    flush();
  }

  // Advances the handshake. Returns true once unencrypted frames can follow.
  bool authenticate() {
    const bool done = handshake_->advance(reader_);
    send_handshake();
    if (!done) return false;
    if (wants_tls_) {
      if (reader_.raw(1)) throw ProtocolError{"it sent plain bytes where TLS was due"};
      const std::lock_guard lock{mutex_};
      tls_ = std::make_unique<Tls>(listener_, handshake_->session_key());
      send_queue_.add_raw({tls_->take_ciphertext()});
    }
    handshake_.reset();
    reader_.limits = authenticated_limits;
    if (wants_tls_)
      flush();
    else
      open();
    return !wants_tls_;
  }

  void take_in_encrypted(std::string_view ciphertext) {
    std::unique_lock lock{mutex_};
    tls_->feed(ciphertext);
    for (std::size_t count = 1; count != 0 && !silent_; lock.lock()) {
      count = tls_->decrypt(reader_.space());
      const bool established = tls_->established();
      send_queue_.add_raw({tls_->take_ciphertext()});
      lock.unlock();
      reader_.filled(count);
      if (established && !opened_) open();
      deliver();
    }
    lock.unlock();
    flush();
  }

  void open() {
    opened_ = true;
    deadline_.set(never);
    {
      const std::lock_guard lock{mutex_};
      send_queue_.open(tls_.get());
    }
    if (handlers_.opened) handlers_.opened();
    flush();
  }

  void deliver() {
    while (!silent_) {
      std::optional<Frame> frame = reader_.next();
      if (!frame) return;
      handlers_.frame(std::move(*frame));
    }
  }

  EventLoop& loop_;
  tcp::socket socket_;
  std::optional<tcp::resolver> resolver_;
  Timer deadline_;
  Handlers handlers_;
  std::optional<Handshake> handshake_;
  FrameReader reader_;
  std::vector<char> scratch_;  // For bytes that are encrypted, or are thrown away.
  std::string peer_text_;
  bool listener_;
  bool wants_tls_;
  bool opened_ = false;
  bool silent_ = false;  // No handler is called any more.
  bool paused_ = false;
  bool reading_ = false;
  bool heard_ = false;

  // Guards the fields below. Only the loop's thread changes `closed_`, `descriptor_` and `tls_`, so it reads them
  // without the lock.
  std::mutex mutex_;
  bool closed_ = false;
  int descriptor_ = -1;
  std::unique_ptr<Tls> tls_;
  SendQueue send_queue_;
  bool awaiting_room_ = false;
  std::atomic<std::size_t> backlog_{0};
};

}  // namespace

std::shared_ptr<Connection> Connection::dial(EventLoop& loop, const Address& address, const Credentials& credentials,
                                             Duration limit, Handlers handlers) {
  auto connection =
      std::make_shared<TcpConnection>(loop, Handshake::Side::caller, credentials, "", limit, std::move(handlers));
  connection->connect(address);
  return connection;
}

std::shared_ptr<Connection> Connection::accept(EventLoop& loop, FileDescriptor socket, const Credentials& credentials,
                                               const std::string& browser_hint, Duration limit, Handlers handlers) {
  auto connection = std::make_shared<TcpConnection>(loop, Handshake::Side::listener, credentials, browser_hint, limit,
                                                    std::move(handlers));
  connection->adopt(std::move(socket));
  return connection;
}

}  // namespace weft::detail
