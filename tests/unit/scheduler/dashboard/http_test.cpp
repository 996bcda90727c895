#include <arpa/inet.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <nlohmann/json.hpp>

#include "common/os/file_descriptor.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::dashboard;

namespace {

/// A dashboard whose status counts how often it was taken.
struct Served {
  explicit Served(std::uint16_t port = 0)
      : dashboard{scheduler, {{"127.0.0.1", port}, "secret"}, history, [this] {
                    return [count = ++snapshots] { return Json{{"tasks", {{"finished", count}}}}; };
                  }} {
    scheduler.start_thread("scheduler");
  }
  ~Served() { scheduler.stop(); }

  [[nodiscard]] FileDescriptor send(const std::string& bytes) const {
    FileDescriptor socket{::socket(AF_INET, SOCK_STREAM, 0)};
    const timeval patience{10, 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address{AF_INET, htons(dashboard.port()), {htonl(INADDR_LOOPBACK)}, {}};
    REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return socket;
  }

  static std::string reply_on(const FileDescriptor& socket) {
    std::string reply;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = ::read(socket.get(), chunk.data(), chunk.size())) > 0;)
      reply.append(chunk.data(), size);
    return reply;
  }

  [[nodiscard]] FileDescriptor ask(const std::string& target, const std::string& header = "Accept: */*") const {
    return send("GET " + target + " HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\n\r\n");
  }
  [[nodiscard]] std::string get(const std::string& target, const std::string& header = "Accept: */*") const {
    return reply_on(ask(target, header));
  }
  [[nodiscard]] std::string key() const { return dashboard.link().substr(dashboard.link().find('=') + 1); }

  EventLoop scheduler;
  History history;
  std::atomic<int> snapshots = 0;
  Dashboard dashboard;
};

std::string cookie_in(const std::string& reply) {
  const std::size_t start = reply.find("Set-Cookie: ") + 12;
  return reply.substr(start, reply.find(';', start) - start);
}

int code_of(const std::string& reply) { return reply.size() < 12 ? 0 : std::stoi(reply.substr(9, 3)); }

}  // namespace

TEST_CASE("all but /health wants the token or the view key") {
  const Served served;
  CHECK(code_of(served.get("/health")) == 200);
  for (const std::string path : {"/", "/metrics", "/api/v1/status", "/api/v1/stream", "/api/v1/logs"}) {
    CAPTURE(path);
    CHECK(code_of(served.get(path)) == 401);
    CHECK(code_of(served.get(path + "?token=")) == 401);
    CHECK(code_of(served.get(path + "?token=secreT")) == 401);
    CHECK(code_of(served.get(path + "?token=secret")) == 200);
    CHECK(code_of(served.get(path + "?key=" + served.key())) == 200);
    CHECK(code_of(served.get(path, "Authorization: Bearer secret")) == 200);
    CHECK(code_of(served.get(path, "Authorization: bearer " + served.key())) == 200);
  }
  CHECK(code_of(served.get("/nothing?token=secret")) == 404);
}

TEST_CASE("the cookie holds the view key, even when the page was opened with the token") {
  const Served served;
  const std::string cookie = cookie_in(served.get("/?token=secret"));
  CHECK(cookie.ends_with("=" + served.key()));
  CHECK(code_of(served.get("/api/v1/status", "Cookie: other=1; " + cookie)) == 200);
  CHECK(code_of(Served{}.get("/api/v1/status", "Cookie: " + cookie)) == 401);
}

TEST_CASE("however many runs a browser has seen, it has one short cookie that opens the latest ones") {
  std::deque<Served> runs(20);
  std::string cookie = "weft_keys=<not a key>";
  for (const Served& run : runs) {
    const std::string header = "Cookie: " + cookie;
    cookie = cookie_in(run.get("/?key=" + run.key(), header));
    CHECK_THAT(cookie, Catch::Matchers::Matches("weft_keys=[0-9a-f.]{32,263}"));
  }
  CHECK(code_of(runs[19].get("/api/v1/logs", "Cookie: " + cookie)) == 200);
  CHECK(code_of(runs[12].get("/api/v1/logs", "Cookie: " + cookie)) == 200);
  CHECK(code_of(runs[11].get("/api/v1/logs", "Cookie: " + cookie)) == 401);
}

TEST_CASE("a taken port falls back to a free one") {
  const Served first;
  const Served second{first.dashboard.port()};
  CHECK(second.dashboard.port() != first.dashboard.port());
  CHECK(code_of(second.get("/health")) == 200);
  CHECK_THAT(second.dashboard.ssh_command(), ContainsSubstring(":" + std::to_string(second.dashboard.port())));
}

TEST_CASE("silent and malformed requests keep nobody out") {
  const Served served;
  std::vector<FileDescriptor> silent(300);
  for (FileDescriptor& socket : silent) socket = served.send("GET / HT");
  CHECK(code_of(Served::reply_on(served.send("nonsense\r\n\r\n"))) == 400);
  CHECK(code_of(Served::reply_on(served.send("GET /" + std::string(40'000, 'a')))) == 431);
  CHECK(code_of(Served::reply_on(served.send("POST / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n"))) == 405);
  CHECK(code_of(served.get("/api/v1/status?token=secret")) == 200);
}

TEST_CASE("a status is never older than its request, and waiting requests share one") {
  Served served;
  CHECK_THAT(served.get("/api/v1/status?token=secret"), ContainsSubstring("\"finished\":1}"));
  CHECK_THAT(served.get("/api/v1/status?token=secret"), ContainsSubstring("\"finished\":2}"));

  std::promise<void> go_on;
  served.scheduler.post([until = go_on.get_future().share()] { until.wait(); });
  std::vector<FileDescriptor> waiting(50);
  for (FileDescriptor& socket : waiting) socket = served.ask("/api/v1/status?token=secret");
  CHECK(code_of(served.get("/health")) == 200);
  go_on.set_value();
  for (const FileDescriptor& socket : waiting) CHECK(code_of(Served::reply_on(socket)) == 200);
  CHECK(served.snapshots <= 4);
}

TEST_CASE("the dashboard leaves SIGPIPE as it was") {
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  const Served served;
  (void)served.ask("/?token=secret");
  CHECK(code_of(served.get("/health")) == 200);
  CHECK(std::signal(SIGPIPE, before) == SIG_DFL);
}
