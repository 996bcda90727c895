#include "scheduler/dashboard/http_port.hpp"

#include <algorithm>
#include <array>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/write.hpp>

namespace weft::detail::dashboard {
namespace {

constexpr std::size_t max_visits = 128;
constexpr std::size_t longest_head = std::size_t{32} << 10;
constexpr Duration longest_visit = std::chrono::seconds{20};
constexpr const char* too_long =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n\r\n"
    "The request has over 32 KiB of headers. Clear the browser's cookies for this host.\n";

}  // namespace

struct HttpPort::Visit {
  enum class Stage : std::uint8_t { reading, held, writing, answered };

  explicit Visit(EventLoop& loop) : socket{loop.context()} {}

  asio::ip::tcp::socket socket;
  Stage stage = Stage::reading;
  Time deadline = Clock::now() + longest_visit;
  Time arrived{};
  std::array<char, 4096> chunk{};
  std::string head;
  std::string reply;
};

HttpPort::HttpPort(EventLoop& loop, const std::string& host, PortRange ports, Handler handler)
    : loop_{loop},
      handler_{std::move(handler)},
      overdue_timer_{loop, [this] { end_overdue(); }},
      listener_{loop,
                host,
                ports,
                {[this](FileDescriptor descriptor) { admit(std::move(descriptor)); }, [this] { return evict_one(); }}} {
}

HttpPort::~HttpPort() {
  while (evict_one()) continue;
}

void HttpPort::admit(FileDescriptor descriptor) {
  if (visits_.size() == max_visits) evict_one();
  const auto visit = std::make_shared<Visit>(loop_);
  asio::error_code error;
  visit->socket.assign(asio::ip::tcp::v6(), descriptor.get(), error);  // Reading and writing ignore the family.
  if (error) return;
  (void)descriptor.release();
  visits_.push_back(visit);
  if (visits_.size() == 1) overdue_timer_.set(visit->deadline);
  read(visit);
}

// Those that are owed nothing go first.
bool HttpPort::evict_one() {
  if (visits_.empty()) return false;
  const auto idle = std::find_if(visits_.begin(), visits_.end(), [](const VisitPtr& visit) {
    return visit->stage == Visit::Stage::reading || visit->stage == Visit::Stage::answered;
  });
  end(VisitPtr{idle != visits_.end() ? *idle : visits_.front()});
  return true;
}

void HttpPort::read(const VisitPtr& visit) {
  visit->socket.async_read_some(asio::buffer(visit->chunk), [this, visit](asio::error_code error, std::size_t size) {
    if (!visit->socket.is_open()) return;
    if (error) return end(visit);
    if (visit->stage == Visit::Stage::answered) return read(visit);
    std::string& head = visit->head;
    const std::size_t searched = head.size() - std::min<std::size_t>(head.size(), 2);
    head.append(visit->chunk.data(), size);
    const bool whole = head.find("\n\r\n", searched) != head.npos || head.find("\n\n", searched) != head.npos;
    if (!whole) return head.size() < longest_head ? read(visit) : write(visit, too_long);
    visit->arrived = Clock::now();
    answer(visit);
  });
}

void HttpPort::answer(const VisitPtr& visit) {
  std::optional<std::string> reply =
      codec_.answer(visit->head, [&](const Request& request) { return handler_(request, visit->arrived); });
  visit->stage = Visit::Stage::held;
  if (reply) write(visit, std::move(*reply));
}

void HttpPort::write(const VisitPtr& visit, std::string reply) {
  visit->stage = Visit::Stage::writing;
  visit->reply = std::move(reply);
  asio::async_write(visit->socket, asio::buffer(visit->reply), [this, visit](asio::error_code error, std::size_t) {
    if (!visit->socket.is_open()) return;
    // Closing with input unread would reset the connection, and the peer could lose the reply.
    if (!error) visit->socket.shutdown(asio::socket_base::shutdown_send, error);
    if (error) return end(visit);
    visit->stage = Visit::Stage::answered;
    read(visit);
  });
}

void HttpPort::retry_held() {
  for (const VisitPtr& visit : visits_) {
    if (visit->stage == Visit::Stage::held) answer(visit);
  }
}

void HttpPort::end(const VisitPtr& visit) {
  asio::error_code ignored;
  visit->socket.close(ignored);
  visits_.remove(visit);
}

void HttpPort::end_overdue() {
  while (!visits_.empty() && visits_.front()->deadline <= Clock::now()) end(VisitPtr{visits_.front()});
  if (!visits_.empty()) overdue_timer_.set(visits_.front()->deadline);
}

}  // namespace weft::detail::dashboard
