#include <arpa/inet.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <nlohmann/json.hpp>

#include "common/os/file_descriptor.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/dashboard/ending_route.hpp"
#include "scheduler/dashboard/http/message.hpp"
#include "scheduler/dashboard/snapshot_throttle.hpp"
#include "tests/support/catch.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::dashboard;

namespace {

/// A dashboard on loopback, whose status reports the number of snapshots so far as its finished tasks.
struct TestDashboard {
  explicit TestDashboard(std::uint16_t port = 0)
      : dashboard{scheduler, {{"127.0.0.1", port}, "secret"}, history, [this] {
                    return [count = ++snapshots] { return Json{{"tasks", {{"finished", count}}}}; };
                  }} {
    scheduler.start_thread("scheduler");
  }
  ~TestDashboard() { scheduler.stop(); }

  [[nodiscard]] FileDescriptor send(const std::string& bytes) const {
    FileDescriptor socket{::socket(AF_INET, SOCK_STREAM, 0)};
    const timeval timeout{10, 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    const sockaddr_in address{AF_INET, htons(dashboard.port()), {htonl(INADDR_LOOPBACK)}, {}};
    REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return socket;
  }

  static std::string read_response(const FileDescriptor& socket) {
    std::string reply;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = ::read(socket.get(), chunk.data(), chunk.size())) > 0;)
      reply.append(chunk.data(), size);
    return reply;
  }

  [[nodiscard]] FileDescriptor send_get(const std::string& target, const std::string& header = "Accept: */*") const {
    return send("GET " + target + " HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\n\r\n");
  }
  [[nodiscard]] std::string get(const std::string& target, const std::string& header = "Accept: */*") const {
    return read_response(send_get(target, header));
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

int status_code(const std::string& reply) { return reply.size() < 12 ? 0 : std::stoi(reply.substr(9, 3)); }

}  // namespace

TEST_CASE("every route but /health needs the token or the view key") {
  const TestDashboard server;
  CHECK(status_code(server.get("/health")) == 200);
  for (const std::string path :
       {"/", "/metrics", "/api/v1/status", "/api/v1/stream", "/api/v1/logs", "/api/v1/lines"}) {
    CAPTURE(path);
    CHECK(status_code(server.get(path)) == 401);
    CHECK(status_code(server.get(path + "?token=")) == 401);
    CHECK(status_code(server.get(path + "?token=secreT")) == 401);
    CHECK(status_code(server.get(path + "?token=secret")) == 200);
    CHECK(status_code(server.get(path + "?key=" + server.key())) == 200);
    CHECK(status_code(server.get(path, "Authorization: Bearer secret")) == 200);
    CHECK(status_code(server.get(path, "Authorization: bearer " + server.key())) == 200);
  }
  CHECK(status_code(server.get("/nothing?token=secret")) == 404);
}

TEST_CASE("the cookie holds the view key, even when the page was opened with the token") {
  const TestDashboard server;
  const std::string cookie = cookie_in(server.get("/?token=secret"));
  CHECK(cookie.ends_with("=" + server.key()));
  CHECK(status_code(server.get("/api/v1/status", "Cookie: other=1; " + cookie)) == 200);
  CHECK(status_code(TestDashboard{}.get("/api/v1/status", "Cookie: " + cookie)) == 401);
}

TEST_CASE("however many runs a browser has seen, it has one short cookie that opens the latest ones") {
  std::deque<TestDashboard> runs(20);
  std::string cookie = "weft_keys=<not a key>";
  for (const TestDashboard& run : runs) {
    const std::string header = "Cookie: " + cookie;
    cookie = cookie_in(run.get("/?key=" + run.key(), header));
    CHECK_THAT(cookie, Catch::Matchers::Matches("weft_keys=[0-9a-f.]{32,263}"));
  }
  CHECK(status_code(runs[19].get("/api/v1/logs", "Cookie: " + cookie)) == 200);
  CHECK(status_code(runs[12].get("/api/v1/logs", "Cookie: " + cookie)) == 200);
  CHECK(status_code(runs[11].get("/api/v1/logs", "Cookie: " + cookie)) == 401);
}

TEST_CASE("a taken port falls back to a free one") {
  const TestDashboard first;
  const TestDashboard second{first.dashboard.port()};
  CHECK(second.dashboard.port() != first.dashboard.port());
  CHECK(status_code(second.get("/health")) == 200);
  CHECK_THAT(second.dashboard.ssh_command(), ContainsSubstring(":" + std::to_string(second.dashboard.port())));
}

TEST_CASE("silent and malformed requests do not block other clients") {
  const TestDashboard server;
  std::vector<FileDescriptor> silent(300);
  for (FileDescriptor& socket : silent) socket = server.send("GET / HT");
  CHECK(status_code(TestDashboard::read_response(server.send("nonsense\r\n\r\n"))) == 400);
  CHECK(status_code(TestDashboard::read_response(server.send("GET /" + std::string(40'000, 'a')))) == 431);
  CHECK(status_code(TestDashboard::read_response(server.send("POST / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n"))) ==
        405);
  CHECK(status_code(server.get("/api/v1/status?token=secret")) == 200);
}

TEST_CASE("a status is never older than its request, and waiting requests share one") {
  TestDashboard server;
  CHECK_THAT(server.get("/api/v1/status?token=secret"), ContainsSubstring("\"finished\":1}"));
  CHECK_THAT(server.get("/api/v1/status?token=secret"), ContainsSubstring("\"finished\":2}"));

  std::promise<void> resume;
  server.scheduler.post([until = resume.get_future().share()] { until.wait(); });
  std::vector<FileDescriptor> waiting(50);
  for (FileDescriptor& socket : waiting) socket = server.send_get("/api/v1/status?token=secret");
  CHECK(status_code(server.get("/health")) == 200);
  resume.set_value();
  for (const FileDescriptor& socket : waiting) CHECK(status_code(TestDashboard::read_response(socket)) == 200);
  CHECK(server.snapshots <= 4);
}

TEST_CASE("the dashboard leaves SIGPIPE as it was") {
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  const TestDashboard server;
  (void)server.send_get("/?token=secret");
  CHECK(status_code(server.get("/health")) == 200);
  CHECK(std::signal(SIGPIPE, before) == SIG_DFL);
}

TEST_CASE("a request's target is split and percent-decoded") {
  const std::optional<Request> request = parse_request(
      "GET /a%20b+c?worker=x+y%2Fz%26&worker=second&empty&bad=%zz%4&odd=%-1% HTTP/1.1\r\n"
      "cookie: a=1\r\nAUTHORIZATION:  Bearer t \r\nAccept-Encoding: br, gzip\r\n\r\nignored");
  REQUIRE(request);
  CHECK(request->path == "/a b+c");
  CHECK(request->query ==
        std::map<std::string, std::string>{{"worker", "x y/z&"}, {"empty", ""}, {"bad", "%zz%4"}, {"odd", "%-1%"}});
  CHECK(request->cookies == "a=1");
  CHECK(request->authorization == "Bearer t");
  CHECK(request->accepts_gzip);
  CHECK(parse_request("GET /? HTTP/1.0\r\nCookie: " + std::string(30'000, 'c') + "\r\n\r\n"));
  CHECK(parse_request("POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\nbody"));
  for (const char* malformed :
       {"\r\n\r\n", "GET /\r\n\r\n", "GET / HTTP/1.1\n\n", "GET / HTTP/1.1\r\nno colon\r\n\r\n"})
    CHECK(!parse_request(malformed));
}

TEST_CASE("a response to HEAD has the length of the body but no body") {
  const Response response{.status = 404, .body = "text", .headers = {{"A", "b"}}};
  const std::string head =
      "HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 4\r\n"
      "Content-Type: text/plain; charset=utf-8\r\nA: b\r\n\r\n";
  CHECK(serialize_response({.method = "GET"}, response) == head + "text");
  CHECK(serialize_response({.method = "HEAD"}, response) == head);
}

// The browser tests decompress such responses.
TEST_CASE("a response is compressed for a client that accepts gzip") {
  const std::string bytes = serialize_response({.accepts_gzip = true}, {.body = std::string(100'000, 'x')});
  CHECK_THAT(bytes, ContainsSubstring("Content-Encoding: gzip\r\n\r\n\x1f\x8b"));
  CHECK(bytes.size() < 1000);
  CHECK(serialize_response({.accepts_gzip = true}, {.body = "123456789"})
            .ends_with(std::string_view{"\x26\x39\xf4\xcb\x09\0\0\0", 8}));
}

TEST_CASE("the interval between snapshots grows with their cost, within bounds") {
  SnapshotThrottle throttle;
  const Time taken{100s};
  CHECK(!throttle.is_fresh_for(taken));
  CHECK(throttle.request());
  CHECK(!throttle.request());
  for (const auto& [cost, interval] : {std::pair{0ms, 10ms}, {2ms, 100ms}, {60'000ms, 5000ms}}) {
    throttle.on_snapshot(taken, taken + cost);
    CHECK(throttle.is_fresh_for(taken));
    CHECK(!throttle.is_fresh_for(taken + 1ms));
    CHECK(throttle.request() == taken + interval);
  }
}

TEST_CASE("a waiting request for the ending counts however long the process has been suspended") {
  EventLoop loop;
  std::optional<HttpServer> server;
  EndingRoute route{loop, server};
  const Time later = Clock::now() + 1h;
  route.expect_request();
  CHECK_FALSE(route.is_watched(later));
  CHECK_FALSE(route.serve(Clock::now()));
  CHECK(route.is_watched(later));
}

TEST_CASE("a request for the ending waits for it, and only such a request makes a dashboard watched") {
  TestDashboard test;
  CHECK(status_code(test.get("/api/v1/status?key=" + test.key())) == 200);
  CHECK(status_code(test.get("/api/v1/ending")) == 401);
  CHECK_FALSE(test.dashboard.is_watched());

  const FileDescriptor waiting = test.send_get("/api/v1/ending?key=" + test.key());
  while (!test.dashboard.is_watched()) (void)test.get("/health");
  test.history.logs.append("w", "last words\n");
  test.dashboard.announce_ending({{"ending", "finished"}, {"dashboard_link", "with the key"}});
  CHECK_THAT(TestDashboard::read_response(waiting),
             ContainsSubstring(R"("status":{"ending":"finished"})") && ContainsSubstring("last words"));
}
