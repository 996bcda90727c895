#include <nlohmann/json.hpp>

#include "scheduler/dashboard/history/terminal_text.hpp"
#include "scheduler/dashboard/history/worker_logs.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::dashboard;

namespace {

/// Each entry of an answer as "worker/task: text".
std::string entries_of(const Json& answer) {
  std::string text;
  for (const Json& entry : answer["entries"])
    text += text_at(entry, "worker") + "/" + text_at(entry, "task") + ": " + text_at(entry, "text");
  return text;
}

}  // namespace

TEST_CASE("escape sequences are removed, and a broken one hides no other line") {
  CHECK(plain_text("\x1b[1;31mred\x1b[0m\x1b[2K\ttab\x1b(B\a\r\n") == "red\ttab\n");
  CHECK(plain_text("\x1b]8;;http://x\x1b\\link\x1b]8;;\a!") == "link!");
  CHECK(plain_text("a\x1b]0;title\nb\x1b[3\nc\x1b") == "a\nb\nc");
  CHECK(plain_text("50%\b\b\b99\xc3\xa9\b%\n\b") == "99%\n");
}

TEST_CASE("a progress bar is one line, however often it is drawn") {
  WorkerLogs logs;
  logs.append("w", "kept\r\n", "f()", 1);
  for (int i = 0; i <= 10'000; ++i) logs.append("w", "\rstep " + std::to_string(i), "f()", 2);
  CHECK(entries_of(logs.find({})) == "w/f(): kept\nw/: step 10000");
  logs.append("w", "\r", "f()", 3);
  logs.append("w", "\n1\r2\r3\n", "f()", 3);
  CHECK(entries_of(logs.find({})) == "w/f(): kept\nw/f(): step 10000\nw/f(): 3\n");
}

TEST_CASE("a line that several writers share has no task") {
  WorkerLogs logs;
  logs.append("w", "one ", "f()");
  logs.append("w", "two ", "g()");
  logs.append("w", "three\nown\nlast words", "f()");
  logs.note("w", "has crashed", 0);
  CHECK(entries_of(logs.find({})) == "w/: one two three\nw/f(): own\nw/: last words\nw/: has crashed\n");
}

TEST_CASE("lines are found across workers by their plain text or their task") {
  WorkerLogs logs;
  logs.append("a", "fine\n\x1b[31mERR\x1b[0mOR one, error\nfine\n", "f(1)");
  logs.append("b", "fine\n", "handle_error()");
  logs.append("b", "fine\nan Error", "");
  CHECK(entries_of(logs.find({.search = "error"})) == "a/f(1): ERROR one, error\nb/handle_error(): fine\nb/: an Error");
  CHECK(entries_of(logs.find({.worker = "a", .search = "31m"})).empty());
  CHECK(entries_of(logs.find({.worker = "absent"})).empty());
}

TEST_CASE("a reader gets only what is new, and learns when it has missed something") {
  WorkerLogs logs;
  logs.append("a", "old\nhal", {}, 5);
  const Json first = logs.find({});
  logs.append("a", "f\n", {}, 4);
  const Json second = logs.find({.after = first["last"]});
  CHECK(entries_of(second) == "a/: half\n");
  CHECK(second["entries"][0]["at"] == 5);
  CHECK(second["gap"] == false);

  for (int i = 0; i < 100; ++i) logs.append(i % 2 == 0 ? "a" : "b", std::to_string(i) + "\n");
  const Json newest = logs.find({.after = second["last"], .max_bytes = 260});
  CHECK(entries_of(newest) == "b/: 97\na/: 98\nb/: 99\n");
  CHECK(newest["gap"] == true);
}

TEST_CASE("short lines of many tasks do not make a log grow") {
  WorkerLog log;
  std::uint64_t last_id = 0;
  for (int i = 0; i < 20'000; ++i) log.append("\n", std::string(200, 't'), i, last_id);
  CHECK(log.entries().size() < WorkerLog::max_overhead_bytes / 200);
  CHECK(log.last_dropped() == log.entries().front().id - 1);
}
