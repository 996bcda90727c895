#include <climits>

#include "tests/support/catch.hpp"
#include "worker/supervisor/output_frames.hpp"
#include "worker/supervisor/output_tail.hpp"

using namespace weft::detail;
using namespace weft::detail::supervisor;
using namespace std::chrono_literals;

TEST_CASE("frames are atomic, and give back every byte with its writer") {
  std::string printed;
  for (int i = 0; i < 10'000; ++i) printed += static_cast<char>(i);
  std::string pipe = "before";
  for (std::string_view rest = printed; !rest.empty();) {
    const std::string frame = take_frame("pipe", "f(1)", rest);
    CHECK(frame.size() <= PIPE_BUF);
    pipe += frame + "|";
  }
  std::string named;
  std::string unnamed;
  for (const auto& [task, text] : parse_frames("pipe", pipe)) (task == "f(1)" ? named : unnamed) += text;
  CHECK(named == printed);
  CHECK(unnamed == "before|||");
}

TEST_CASE("a frame of another pipe, or part of one, is ordinary output") {
  std::string_view text = "text";
  const std::string frame = take_frame("pipe", "f()", text);
  CHECK(parse_frames("other", frame).at(0).text == frame);
  for (std::size_t size = 1; size < frame.size(); ++size) {
    const std::string part = frame.substr(0, size);
    CHECK(parse_frames("pipe", part).at(0).text == part);
  }
}

TEST_CASE("a tail joins what one task wrote at one time, and counts what it drops") {
  OutputTail tail;
  tail.add("f()", "a", Time{});
  tail.add("f()", "b\n", Time{1ms});
  tail.add("f()", "later\n", Time{1s});
  REQUIRE(tail.pieces().size() == 2);
  CHECK(tail.pieces().front().text == "ab\n");

  const bool has_many_tasks = GENERATE(false, true);
  for (int i = 0; i < 10'000; ++i) tail.add(has_many_tasks ? std::to_string(i) : "", "a line\n", Time{2s});
  std::size_t kept = 0;
  for (const OutputTail::Piece& piece : tail.pieces()) kept += piece.text.size();
  CHECK(kept <= OutputTail::max_bytes);
  CHECK(tail.pieces().size() <= OutputTail::max_pieces);
  CHECK(kept + tail.skipped_bytes() == 70'009);
  CHECK(tail.pieces().front().text.starts_with("a line\n"));
}

TEST_CASE("one stream of a worker does not continue a line of the other") {
  StreamSeparator separator;
  std::string joined;
  for (const auto& [stream, text] :
       {std::pair{2, "by "}, {1, ""}, {2, "cerr\n"}, {1, "one\n"}, {2, "by "}, {1, "two\n"}, {2, "cerr\n"}}) {
    joined += separator.before(stream, text);
    joined += text;
  }
  CHECK(joined == "by cerr\none\nby \ntwo\ncerr\n");
}
