// Structs without a `serialize`.

#include <any>
#include <array>
#include <map>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

using weft::detail::is_sendable;

struct Point {
  double x = 0;
  char tag = 0;
  bool operator==(const Point&) const = default;
};
struct PointWithSerialize {
  double x = 0;
  char tag = 0;
  void serialize(auto& archive) { archive(x, tag); }
};

struct Tree {
  std::string name;
  std::optional<Point> place;
  std::map<int, Point> marks;
  std::vector<Tree> children;
  bool operator==(const Tree&) const = default;
};

TEST_CASE("an aggregate is stored as if its serialize listed every member") {
  CHECK(stored_form(Point{0.5, 'a'}) == stored_form(PointWithSerialize{0.5, 'a'}));
  CHECK(layout<Tree>() == "{[char], {f64, char}?, [{i32, {f64, char}}], [...]}");
  CHECK(survives(Tree{"root", Point{1, 'r'}, {{2, {3, 'm'}}}, {{"leaf", {}, {}, {}}}}));
}

TEST_CASE("padding does not reach the bytes") {
  Point noisy;
  std::memset(static_cast<void*>(&noisy), 0xff, sizeof noisy);
  noisy.x = 1;
  noisy.tag = 'a';
  CHECK(stored_form(noisy) == stored_form(Point{1, 'a'}));
}

struct Arrays {
  char name[3];
  double grid[40][50];
  Point ends[2];
  std::array<int, 2> pair;
  int last;
};

TEST_CASE("C arrays of any size are members") {
  Arrays arrays{"ab", {}, {{1, 'a'}, {2, 'b'}}, {3, 4}, 5};
  arrays.grid[39][49] = 6;
  const Arrays copy = round_trip(arrays);
  CHECK(std::string{copy.name} == "ab");
  CHECK(copy.grid[39][49] == 6);
  CHECK(copy.ends[1] == Point{2, 'b'});
  CHECK(copy.pair[1] == 4);
  CHECK(copy.last == 5);
}

struct Tag {};
struct OtherTag {};
struct Tagged : Tag, OtherTag {
  int id = 0;
  Point at;
};
struct Renamed : Point {};
struct RenamedTwice : Tag, Renamed {};
struct Extended : Point {
  int more = 0;
};
struct ExtendedAndRenamed : Extended {};

TEST_CASE("bases are followed as long as all members lie in one class") {
  CHECK(round_trip(Tagged{{}, {}, 7, {1, 'a'}}).at == Point{1, 'a'});
  CHECK(round_trip(RenamedTwice{{}, {{2, 'b'}}}).tag == 'b');
  CHECK(stored_form(Tag{}) == "{} 00");
  CHECK_FALSE(is_sendable<Extended>);
  CHECK_FALSE(is_sendable<ExtendedAndRenamed>);
}

struct Flags {
  unsigned low : 3;
  int signed_part : 5;
  bool on : 1;
  char text[2];
};
struct __attribute__((packed)) Packed {
  char first;
  std::int64_t second;
};
struct Constant {
  const int id;
  const std::string name;
};
struct HoldsThem {
  Flags flags;
  Constant constant;
};

TEST_CASE("bit-fields and packed and const members arrive") {
  const HoldsThem copy = round_trip(HoldsThem{{5, -7, true, "a"}, {1, "one"}});
  CHECK((copy.flags.low == 5 && copy.flags.signed_part == -7 && copy.flags.on && copy.flags.text[0] == 'a'));
  CHECK(copy.constant.name == "one");
  CHECK((round_trip(Packed{'a', -2}).second == -2));
  CHECK(round_trip(std::vector<Constant>{{1, "one"}, {2, "two"}})[1].id == 2);
}

#define EIGHT(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7
#define SIXTY_FOUR(p) \
  EIGHT(p##0), EIGHT(p##1), EIGHT(p##2), EIGHT(p##3), EIGHT(p##4), EIGHT(p##5), EIGHT(p##6), EIGHT(p##7)
struct Widest {
  int SIXTY_FOUR(a), SIXTY_FOUR(b);
};
struct TooWide {
  int SIXTY_FOUR(a), SIXTY_FOUR(b), c;
};

TEST_CASE("an aggregate may have 128 members") {
  Widest widest{};
  widest.a00 = 1;
  widest.b77 = 2;
  const Widest copy = round_trip(widest);
  CHECK(std::memcmp(&copy, &widest, sizeof copy) == 0);
  CHECK_FALSE(is_sendable<TooWide>);
}

int global = 0;
struct WithPointer {
  const char* text;
};
struct WithDeepPointer {
  std::vector<std::optional<WithPointer>> items;
};
struct WithReference {
  int& target;
};
struct WithConstReference {
  const int& target;
};
struct WithInitialisedReference {
  int first = 0;
  int& target = global;
};
struct WithUnion {
  int which;
  union {
    int number;
    float fraction;
  };
};
struct WithAny {
  std::any anything;
};
struct WithView {
  std::string_view text;
};

TEST_CASE("an aggregate that holds what is no value is refused") {
  CHECK_FALSE(is_sendable<WithPointer>);
  CHECK_FALSE(is_sendable<WithDeepPointer>);
  CHECK_FALSE(is_sendable<WithReference>);
  CHECK_FALSE(is_sendable<WithConstReference>);
  CHECK_FALSE(is_sendable<WithInitialisedReference>);
  CHECK_FALSE(is_sendable<WithUnion>);
  CHECK_FALSE(is_sendable<WithAny>);
  CHECK_FALSE(is_sendable<WithView>);
}

}  // namespace
}  // namespace values
