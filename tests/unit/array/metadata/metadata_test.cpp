// Tests how names, coordinates and attributes follow operations, which needs no cluster.

#include <cmath>
#include <numeric>

#include <weft/array/functions.hpp>
#include <weft/array/groupby.hpp>
#include <weft/array/linalg.hpp>
#include <weft/array/manipulation.hpp>
#include <weft/array/rolling.hpp>
#include <weft/error.hpp>

#include "array/base/array_access.hpp"
#include "array/metadata/cf_variables.hpp"
#include "array/metadata/join.hpp"
#include "tests/support/catch.hpp"

using namespace weft::array;
using weft::detail::arrays::join;
using weft::detail::arrays::obstacle_to_join;

namespace {

using Labels = std::vector<std::int64_t>;
using Numbers = std::vector<double>;

/// As in "time y | time=0,31 height=2 | units".
std::string summary(const Array& x) {
  std::string text;
  for (const std::string& name : x.dims()) text += (name.empty() ? "_" : name) + ' ';
  text += '|';
  std::map<std::string, Coordinate> sorted;
  for (const Coordinate& coordinate : x.coords()) sorted.emplace(coordinate.name(), coordinate);
  for (const auto& [name, coordinate] : sorted) {
    text += ' ' + name + '=';
    for (const double number : coordinate.numbers()) text += std::to_string(static_cast<int>(number)) + ',';
    text.pop_back();
  }
  text += " |";
  for (const auto& [name, value] : x.attrs()) text += ' ' + name;
  return text;
}

template <Element T>
Coordinate time_of(const std::vector<T>& numbers, const char* units, const char* calendar = "standard") {
  return {"time", numbers, {{"units", units}, {"calendar", calendar}}};
}

std::string dates_of(const Coordinate& time) {
  std::string text;
  for (const DateTime& one : time.times()) text += (text.empty() ? "" : " ") + one.isoformat();
  return text;
}

Array sample() {
  const Coordinate bounds{"edges", {"time", "nv"}, Block{Labels{0, 31, 31, 59, 59, 90}, {3, 2}}};
  return zeros({3, 2}, {2, 1})
      .with_dims({"time", "y"})
      .with_attrs({{"units", "K"}, {"actual_range", Numbers{0, 1}}, {"long_name", "heat"}})
      .with_coord(time_of(Labels{0, 31, 59}, "days since 2001-01-01").with_bounds(bounds))
      .with_coord({"lat", {"time", "y"}, Block{Labels{1, 2, 3, 4, 5, 6}, {3, 2}}})
      .with_coord({"y", Numbers{7, 8}})
      .with_coord({"z", {}, Block{Numbers{9}, {}}});
}

const std::string labels = "time y | lat=1,2,3,4,5,6 time=0,31,59 y=7,8 z=9 |";

}  // namespace

TEST_CASE("slices, transposes and casts carry the metadata that stays true") {
  const Array x = sample();
  CHECK(summary(x.rechunk({1, 1})) == labels + " actual_range long_name units");
  CHECK(summary(x.astype(DType::int32)) == labels + " long_name units");
  CHECK(summary(x.astype(DType::boolean)) == labels);
  CHECK(summary(x.transpose()) == "y time | lat=1,3,5,2,4,6 time=0,31,59 y=7,8 z=9 | actual_range long_name units");
  const Array part = x.slice({{{}, {}, -2}, Slice::newaxis(), -1});
  CHECK(summary(part) == "time _ | lat=6,2 time=59,0 y=8 z=9 | long_name units");
  CHECK(part.slice({0}).coord("time").bounds()->month() == Labels{3, 4});
  CHECK(x.slice({{2, 2}}).coord("time").month().empty());
  CHECK(summary(x.with_dims({"y", "t"})) == "y t | lat=1,2,3,4,5,6 t=7,8 y=0,31,59 z=9 | actual_range long_name units");
  CHECK(summary(x.with_dims({}).with_attrs({})) == "| z=9 |");
  CHECK(summary(zeros({2}).slice({0}) + 1) == "| |");
}

TEST_CASE("element-wise steps go by position, and drop the labels on which their operands disagree") {
  const Array x = sample();
  CHECK(summary(sqrt(x) * 2 > zeros({2})) == labels);
  CHECK(summary(where(x > 0, x, sample())) == labels);
  CHECK(summary(x - x.slice({0})) == "time y | time=0,31,59 y=7,8 z=9 |");
  CHECK(summary(x - x.slice({{0, 1}})) == "time y | lat=1,2,3,4,5,6 time=0,31,59 y=7,8 z=9 |");
  CHECK(summary(zeros({4, 1, 1}) + x) == "_ " + labels);
  CHECK(summary(x + x.with_dims({"t", "y"})) == "_ y | y=7,8 z=9 |");
  CHECK(summary(x.slice({0}) + x.slice({1}) + x.slice({2})) == "y | y=7,8 z=9 |");
  const Array step = x.slice({{1, {}}}) - x.slice({{{}, -1}});
  CHECK(summary(step + x.slice({{1, {}}})) == "time y | y=7,8 z=9 |");
  CHECK_THROWS_WITH(step.coord("time"), ContainsSubstring("disagree"));
  CHECK(summary(x - step.slice({0})) == labels);
  CHECK((x + x.with_coord(time_of(Numbers{24, 768, 1440}, "hours since 2000-12-31"))).coord("time").bounds());
  CHECK_THROWS((x + x.with_coord(time_of(Labels{0, 31, 59}, "days since 2002-01-01"))).coord("time"));
}

TEST_CASE("reductions keep the labels of the other axes, and the units if the quantity is the same") {
  const Array x = sample();
  CHECK(summary(x.mean({0})) == "y | y=7,8 z=9 | units");
  CHECK(summary(x.nanmax({-1}, {.keepdims = true})) == "time y | time=0,31,59 z=9 | units");
  CHECK(summary(x.var({0})) == "y | y=7,8 z=9 |");
  CHECK(summary(x.argmin(1)) == "time | time=0,31,59 z=9 |");
  CHECK(summary(x.argmax()) == "| z=9 |");
  CHECK(summary(x.with_attrs({{"units", "K"}, {"scale_factor", 2.0}}).mean()) == "| z=9 |");
  CHECK(summary(x.cumsum(0)) == labels);
  CHECK(summary(x.rolling(2, 0).mean()) == labels + " units");
  CHECK(summary(x.rolling(2, 0).count()) == labels);

  const Array groups = x.groupby({5, 3, 5}, 0).mean();
  CHECK(summary(groups) == "group y | group=3,5 y=7,8 z=9 | units");
  CHECK(summary(groups.groupby({0, 0}, 1).sum()) == "group group_2 | group=3,5 group_2=0 z=9 |");
  CHECK(summary(groups.take({1, 0, 1}, 0) - x) == labels);
  const Array stored = zeros({2, 1}).with_dims({"month", ""}).with_coord({"month", Labels{3, 5}});
  CHECK(summary(x - stored.take({1, 0, 1}, 0)) == labels);
}

TEST_CASE("joining and rearranging arrays moves their labels with the elements") {
  const Array x = sample(), first = x.slice({0}), last = x.slice({2});
  const std::string attrs = " long_name units";
  CHECK(summary(x.take({2, -3}, 0)) == "time y | lat=5,6,1,2 time=59,0 y=7,8 z=9 |" + attrs);
  CHECK(summary(concatenate({x.slice({{0, 1}}), zeros({0, 2}), x.slice({{1, {}}})})) == labels + attrs);
  CHECK(summary(concatenate({x, x}, -1).slice({0})) == "y | lat=1,2,1,2 time=0 y=7,8,7,8 z=9 |" + attrs);
  CHECK(summary(concatenate({x, zeros({1, 2})})) == "time y | y=7,8 |");
  const Array later = x.with_coord(time_of(Labels{0, 24, 48}, "hours since 2002-05-01")).with_attrs({{"units", "C"}});
  CHECK(concatenate({x, later}).coord("time").month() == Labels{1, 2, 3, 5, 5, 5});
  CHECK(concatenate({x, later}).attrs().empty());
  CHECK_THROWS(
      concatenate({x, x.with_coord(time_of(Labels{0, 1, 2}, "days since 2002-01-01", "360_day"))}).coord("time"));
  CHECK(summary(stack({last, first}, -1)) == "y time | time=59,0 y=7,8 z=9 |" + attrs);
  CHECK(stack({last, first}).coord("time").bounds()->numbers() == Numbers{59, 90, 0, 31});
  CHECK(summary(stack({x, x})) == "_ " + labels + attrs);
  CHECK(summary(pad(x, {{0, 0}, {1, 0}})) == "time y | time=0,31,59 z=9 |" + attrs);
  CHECK(summary(roll(x, 1, 0)) == labels + " actual_range" + attrs);
  CHECK(summary(x.reshape({3, 1, 2})) == "time _ y | lat=1,2,3,4,5,6 time=0,31,59 y=7,8 z=9 | actual_range" + attrs);
  CHECK(summary(x.reshape({2, 3})) == "| z=9 | actual_range" + attrs);
  CHECK(summary(matmul(x, zeros({2, 4}).with_dims({"y", "mode"}))) == "time mode | time=0,31,59 z=9 |");
  CHECK(summary(matmul(zeros({3}), x)) == "y | y=7,8 z=9 |");
  CHECK(summary(matmul(x, zeros({5, 2, 3}))) == "_ time _ | time=0,31,59 z=9 |");
  CHECK(summary(matmul(x, x.transpose())) == "| z=9 |");

  const Array named = zeros({2}).with_dims({"s"}).with_coord(Coordinate::from_texts("s", {"s"}, {"a", "b"}));
  CHECK(concatenate({named, stack({named.slice({1}), named.slice({0})})}).coord("s").texts() ==
        std::vector<std::string>{"a", "b", "b", "a"});
}

TEST_CASE("a large coordinate that is joined again and again keeps its values") {
  std::vector<std::int64_t> positions(300'000);
  std::iota(positions.begin(), positions.end(), 0);
  Array x = zeros({300'000}).with_dims({"x"}).with_coord({"x", positions});
  for (int turn = 0; turn < 70; ++turn) x = concatenate({x.slice({{1, {}}}), x.slice({{0, 1}})});
  CHECK(x.take({0, -1, -71}, 0).coord("x").numbers() == Numbers{70, 69, 299'999});
}

TEST_CASE("a long loop over labelled arrays keeps their labels") {
  std::vector<std::int64_t> positions(100'000);
  std::iota(positions.begin(), positions.end(), 0);
  const auto field = [&] { return zeros({100'000}).with_dims({"x"}).with_coord({"x", positions}); };
  const Array other = field();
  Array x = field();
  for (int turn = 0; turn < 2000; ++turn) x = (x + other.slice({{turn, {}}})).slice({{1, {}}});
  CHECK(x.coord("x").numbers().front() == 2000);
}

TEST_CASE("two long selections of the same positions keep their coordinate") {
  Labels days(5000);
  std::iota(days.begin(), days.end(), 0);
  const Array x = ones({5000}).with_dims({"time"}).with_coord({"time", days});
  Labels chosen;
  for (std::int64_t day = 0; day < 5000; day += 1 + day % 2) chosen.push_back(day);
  CHECK((x.take(chosen, 0) * sqrt(x).take(chosen, 0)).coord("time").numbers() == Numbers(chosen.begin(), chosen.end()));
}

TEST_CASE("packed numbers that lose their fill value in a cast lose their packing too") {
  const Array packed = full({3}, {}, 1).with_attrs({{"scale_factor", 0.1}, {"_FillValue", -32767}});
  CHECK(packed.astype(DType::float64).attrs().size() == 2);
  CHECK(packed.astype(DType::float32).attrs().empty());
}

TEST_CASE("an axis that is written under another name loses its coordinate") {
  const Array x = ones({2, 2}).with_dims({"y", "x"}).with_coord({"y", Labels{1, 2}}).with_coord({"x", Labels{3, 4}});
  const auto* const metadata = weft::detail::arrays::ArrayAccess::metadata(x).get();
  const auto written = cf_variables_of("power", x.shape(), metadata, {"y", "wavenumber"});
  REQUIRE(written.others.size() == 1);
  CHECK(written.others[0].name() == "y");
}

TEST_CASE("metadata that does not fit is refused") {
  const Array x = sample();
  CHECK_THROWS_WITH(x.with_dims({"a", "a"}), ContainsSubstring("a name of its own"));
  CHECK_THROWS_WITH(x.with_coord({"y", Numbers{1}}), ContainsSubstring("has the shape (1,)"));
  CHECK_THROWS_WITH(x.get_axis_num("x"), ContainsSubstring("'time', 'y'"));
  CHECK_THROWS_WITH(x.coord("y").month(), ContainsSubstring("'y' as times"));
  const Coordinate packed{"t", Labels{1}, {{"units", "days since 2000-01-01"}, {"scale_factor", 0.5}}};
  CHECK_THROWS_WITH(packed.month(), ContainsSubstring("it is packed"));
  CHECK_THROWS_WITH(x.coord("y").texts(), ContainsSubstring("holds numbers"));
  CHECK_THROWS_WITH(x.coord("y").with_bounds(x.coord("lat")), ContainsSubstring("cannot be the bounds"));
  CHECK_THROWS_WITH((Coordinate{"a", {}, Block{Numbers{1}, {1}}}), ContainsSubstring("Name each axis"));
  CHECK_THROWS_WITH(x.attrs().at("units").number(), ContainsSubstring("\"K\" was read as one number"));
  CHECK_THROWS_WITH(Attribute::from_json("{"), ContainsSubstring("not JSON"));
  CHECK(Attribute::from_json("[1, NaN]") == Attribute{std::vector{1.0F, NAN}});
}

TEST_CASE("the units of times are read as files spell them") {
  const auto [units, number, expected] = GENERATE(table<const char*, double, const char*>({
      {"seconds since 2019-01-01 00:00:00 0:00", 1.5, "2019-01-01T00:00:01.500000"},
      {"minutes since 1979-01-01_06:00:00", -1, "1979-01-01T05:59:00"},
      {"seconds since 1992-10-8 15:15:42.5 -6:00", 0.5, "1992-10-08T21:15:43"},
      {" Days  Since 19700101 ", 59, "1970-03-01T00:00:00"},
      {"days since 1850-1 (noleap)", 0, "1850-01-01T00:00:00"},
      {"hour since 0000-01-01 00:00:00", 366, "0000-01-16T06:00:00"},
      {"months since 2000-01-31", 13, "2001-02-28T00:00:00"},
      {"years since 1970", -3, "1967-01-01T00:00:00"},
      {"ns since 1970/01/01 12", 1, "1970-01-01T12:00:00.000000001"},
      {"months since 2000-01-01", 0.5, "differ in length"},
      {"days since 1582-10-10", 0, "no such date"},
      {"days since 2000-13-01", 0, "no such date"},
      {"days since 2000-01-01 EST", 0, "weft needs the like of"},
      {"days since 2000-01-01", 1e36, "too far away"},
      {"days since 2000-01-01", NAN, "position 0 is missing"},
  }));
  std::string outcome;
  try {
    outcome = dates_of(time_of(Numbers{number}, units));
  } catch (const weft::Error& error) {
    outcome = error.what();
  }
  CHECK_THAT(outcome, ContainsSubstring(expected));
}

TEST_CASE("times in different units are joined without loss") {
  const Coordinate days = time_of(Labels{0, 730'000}, "days since 0001-01-01", "noleap");
  const Coordinate noon = time_of(Labels{12}, "hours since 2001-01-02", "365_day");
  const Coordinate one = time_of(Labels{1}, "hours since 2001-01-03", "noleap");
  CHECK(join({days, noon}, "time").numbers() == Numbers{0, 730'000, 730'001.5});
  const Coordinate all = join({days, noon, one}, "time");
  CHECK(all.attrs().at("units").text() == "hours since 0001-01-01");
  CHECK(dates_of(all) == "0001-01-01T00:00:00 2001-01-01T00:00:00 2001-01-02T12:00:00 2001-01-03T01:00:00");
  CHECK(obstacle_to_join(days, time_of(Labels{0}, "days since 2000-01-01"), "time") ==
        "its calendar is standard, and not noleap");

  std::vector<Coordinate> years;
  for (int year = 1; year <= 3000; ++year) {
    const std::string units = "days since " + std::to_string(year) + "-01-01";
    years.push_back(
        time_of(Numbers{15.5}, units.c_str()).with_bounds({"edges", {"time", "nv"}, Block{Labels{0, 31}, {1, 2}}}));
  }
  CHECK(join(years, "time").times().back().isoformat() == "3000-01-16T12:00:00");
  CHECK(join(years, "time").bounds()->times().back().isoformat() == "3000-02-01T00:00:00");
}
