// Tests names, coordinates, times and zip archives, against what NumPy, zarr-python, xarray and cftime write and read.

#include <fstream>
#include <sstream>

#include "tests/e2e/files/support.hpp"

namespace files {
namespace {

using e2e::Sandbox;
using Labels = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

void run_step(const Sandbox& sandbox, const char* step) {
  run_python("e2e/files/labelled.py", {step, sandbox.path("")});
}

/// The dates in an array, which is computed.
std::string dates_in(const weft::Client& client, const wa::Array& x) {
  std::string text;
  for (const wa::DateTime& time : wa::Coordinate{"t", {"t"}, x.compute(client), x.attrs()}.times())
    text += time.isoformat() + ' ';
  return text;
}

wa::Array along_time(const Labels& days) {
  const wa::Coordinate time{"time", days, {{"units", "days since 2000-01-01"}}};
  return wa::arange(std::ssize(days)).with_dims({"time"}).with_coord(time);
}

wa::Block refuse_chunk(const wa::Block&) { throw std::runtime_error{"no good"}; }
WEFT_TASK(refuse_chunk);

TEST_CASE_METHOD(Sandbox, "times are decoded as cftime decodes them") {
  if (!has_python()) return;
  run_step(*this, "times");
  std::ifstream lines{path("times")};
  int count = 0;
  for (std::string units, calendar, number, expected; std::getline(lines, units, '\t'); ++count) {
    std::getline(std::getline(std::getline(lines, calendar, '\t'), number, '\t'), expected);
    const wa::Coordinate time{"time", std::vector{std::stod(number)}, {{"units", units}, {"calendar", calendar}}};
    const wa::DateTime whole = time.times().at(0);
    std::ostringstream fields;
    fields << time.year()[0] << ' ' << time.month()[0] << ' ' << time.day()[0] << ' ' << time.hour()[0] << ' '
           << whole.minute << ' ' << whole.second << ' ' << whole.nanosecond / 1000 << ' ' << time.dayofyear()[0] << ' '
           << time.days_in_month()[0];
    CAPTURE(units, calendar, std::stod(number));
    REQUIRE(fields.str() == expected);
  }
  CHECK(count > 6000);
}

void check_heat(const wa::Array& heat) {
  CHECK(heat.dims() == Names{"time", "y", "x"});
  CHECK(heat.attrs().size() == 6);
  CHECK(heat.attrs().at("units").text() == "K");
  CHECK(heat.attrs().at("limits").to_json() == "[0.5,Infinity]");
  CHECK(heat.coord("time").month() == Labels{11, 12, 1, 2, 3, 4});
  CHECK(heat.coord("time").season() == Labels{3, 0, 0, 0, 1, 1});
  CHECK(heat.coord("time").bounds()->times().back().isoformat() == "2000-05-01T00:00:00");
  CHECK(heat.coord("x").texts() == Names{"Oslo", "Århus", "東京🗼"});
  CHECK(heat.coord("code").texts().at(2).size() == 495);
  CHECK(heat.coord("lat").numbers() == std::vector{0.0, 1.0, 2.0, 3.0, 4.0, 5.0});
  CHECK(heat.coord("height").values().item<double>() == 2);
  CHECK(heat.coord("member").texts() == Names{"r1"});
}

TEST_CASE_METHOD(Sandbox, "xarray's names, attributes and coordinates pass through weft, in folders and zip archives") {
  if (!has_python()) return;
  run_step(*this, "write");
  const weft::Client client = e2e::local_cluster(2, 1);
  for (const std::string source : {"2", "3"}) {
    CAPTURE(source);
    const std::string theirs = path("theirs" + source), zipped = path("folder" + source + ".zip");
    const wa::Array heat = wa::from_zarr(theirs, {.variable = "heat"});
    check_heat(heat);
    CHECK(wa::from_zarr(theirs + "/rain").coord("day").hour() == Labels{6, 18});
    CHECK(wa::from_zarr(theirs + "/day").coord("day").dayofyear() == Labels{60, 61});
    CHECK(dates_in(client, wa::from_zarr(path("dates" + source))) == "1969-12-31T23:59:00 2024-02-29T12:00:00 ");
    CHECK_THAT(error_from([&] { return wa::from_zarr(theirs, {.variable = "cold"}); }), ContainsSubstring("'heat'"));

    for (const wa::Array& same :
         {wa::from_zarr(path("flat" + source + ".zip"), {.variable = "heat"}), wa::from_zarr(zipped + "/heat"),
          wa::from_zarr(fs::path{zipped} / ("theirs" + source) / "heat")}) {
      check_heat(same);
      CHECK(are_same(same.compute(client), heat.compute(client)));
      CHECK((same - heat).coords().size() == heat.coords().size());
    }
    CHECK_THAT(error_from_reading(client, zipped), ContainsSubstring("a Zarr group") && ContainsSubstring("'heat'"));
    CHECK_THAT(error_from([&] { heat.to_zarr(client, zipped, {.variable = "x"}); }),
               ContainsSubstring("not a Zarr group"));

    for (const int format : {2, 3}) {
      const std::string suffix = source + std::to_string(format);
      for (const char* name : {"heat", "rain"}) {
        const wa::ToZarrOptions options{.zarr_format = format, .compress = source == "2", .variable = name};
        wa::from_zarr(theirs, {.variable = name}).to_zarr(client, path("copy" + suffix), options);
        wa::from_zarr(theirs, {.decode_cf = false, .variable = name}).to_zarr(client, path("raw" + suffix), options);
      }
      check_heat(wa::from_zarr(path("copy" + suffix + "/heat")));
      heat.slice({{4, 0, -2}, 1, {1, {}}})
          .transpose()
          .to_zarr(client, path("part" + suffix), {.zarr_format = format, .variable = "heat"});
    }
    (heat * 2).to_zarr(client, path("shared" + source), {.variable = "double"});
    heat.slice({{1, {}}}).to_zarr(client, path("shared" + source), {.variable = "late"});
    heat.slice({{2, {}}}).to_zarr(client, path("shared" + source), {.variable = "late"});
  }
  run_step(*this, "check");
}

TEST_CASE_METHOD(Sandbox, "persist keeps all metadata, and the user's tasks keep the labels of unchanged axes") {
  const wa::Array x = along_time({0, 40}).with_attrs({{"units", "K"}});
  const wa::Array persisted = x.persist(e2e::local_cluster(1, 1));
  CHECK((persisted.attrs() == x.attrs() && persisted.coord("time").month() == Labels{1, 2}));
  for (const wa::Array& mapped : {x.map_blocks(refuse_chunk), x.map_overlap({.depth = {1}}, refuse_chunk)})
    CHECK((mapped.attrs().empty() && mapped.coord("time").month() == Labels{1, 2}));
  CHECK(x.map_blocks({.chunks = std::vector<wa::Shape>{{1}}}, refuse_chunk).coords().empty());
}

TEST_CASE_METHOD(Sandbox, "a variable never takes the coordinates of another, nor changes them") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const auto put = [&](const std::string& name, const wa::Array& x, const Names& dimensions = {}) {
    x.to_zarr(client, path("group"), {.variable = name, .dimensions = dimensions});
    return wa::from_zarr(path("group"), {.variable = name});
  };
  const auto at_height = [](double height) {
    return along_time({5, 6}).with_coord({"height", {}, wa::Block{std::vector{height}, {}}});
  };
  put("a", along_time({0, 1, 2}));
  CHECK(put("a", at_height(2)).coord("time").day() == Labels{6, 7});
  CHECK(put("b", at_height(10)).coord("b_height").numbers() == std::vector{10.0});
  CHECK(put("a", along_time({7, 8})).coord("a_time").day() == Labels{8, 9});
  CHECK(put("c", along_time({0, 1}) - along_time({1, 2})).coords().empty());
  CHECK(put("d", along_time({0, 1}).slice({1})).coord("d_time").day() == Labels{2});
  CHECK(put("e", along_time({3}).with_dims({"t"}), {"t"}).coord("t").day() == Labels{4});
  CHECK(wa::from_zarr(path("group/b")).coord("time").day() == Labels{6, 7});

  const std::string before = names_in(path("group"));
  CHECK_THAT(error_from([&] {
               put("e", along_time({1, 2}).with_dims({"t"}).map_blocks(refuse_chunk), {"t"});
             }),
             ContainsSubstring("no good"));
  CHECK(names_in(path("group")) == before);
  CHECK(wa::from_zarr(path("group/e")).coord("t").day() == Labels{4});

  wa::arange(1).to_zarr(client, path("group/inner"), {.variable = "x"});
  CHECK(put("e", along_time({9}).with_dims({"t"})).coord("e_t").day() == Labels{10});

  along_time({0, 1}).with_attrs({{"units", "K"}, {"_FillValue", 0.5}}).to_zarr(client, path("alone"));
  CHECK(wa::from_zarr(path("alone")).dims() == Names{"time"});
  CHECK(wa::from_zarr(path("alone")).attrs() == wa::Attributes{{"units", "K"}});
}

TEST_CASE_METHOD(Sandbox, "a coordinate that is huge or unreadable does not keep its array from opening") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const auto create = [&](const std::string& name, const std::string& fields) {
    fs::create_directories(path("group/" + name));
    e2e::write_file(path("group/" + name + "/.zattrs"), R"({"_ARRAY_DIMENSIONS": ["x"]})");
    e2e::write_file(
        path("group/" + name + "/.zarray"),
        R"({"zarr_format": 2, "shape": [1000000000000], "chunks": [4000000], "order": "C", )" + fields + "}");
  };
  create("x", R"("dtype": "|i1")");
  create("values", R"("dtype": "<f4")");
  e2e::write_file(path("group/.zgroup"), R"({"zarr_format": 2})");
  e2e::write_file(path("group/x/249999"), std::string(4'000'000, '\7'));
  const wa::Array x = open(path("group/values"));
  CHECK((x + open(path("group/values"))).slice({{{}, {}, 999'999'999'999}}).coord("x").numbers() ==
        std::vector{0.0, 7.0});
  CHECK_THAT(error_from([&] { return x.coord("x").values(); }), ContainsSubstring("Slice the array first"));

  const wa::Array end = x.slice({{-1'500'000, {}}}).rechunk({-1});
  end.to_zarr(client, path("end"), {.variable = "values"});
  CHECK(open(path("end/values")).slice({-1}).coord("x").numbers() == std::vector{7.0});

  e2e::write_file(path("group/x/249999"), "short");
  CHECK_THAT(error_from([&] { return end.coord("x").values(); }), ContainsSubstring("x/249999': it is damaged"));
  create("x", R"("dtype": "<c8")");
  CHECK(open(path("group/values")).coords().empty());
}

TEST_CASE_METHOD(Sandbox, "the members of a .npz archive are read, and damage to them is noticed") {
  if (!has_python()) return;
  run_step(*this, "archives");
  const weft::Client client = e2e::local_cluster(1, 2);
  const auto error_of = [&](const std::string& name) {
    return error_from([&] { return wa::from_npy(path(name)).compute(client); });
  };
  for (const char* name : {"stored.npz/x", "stored.npz/x.npy", "zip64.npz"})
    CHECK(wa::from_npy(path(name), {2, 700}).sum().compute(client).item<std::int64_t>() == 14'999 * 7500);
  CHECK(dates_in(client, wa::from_npy(path("stored.npz/months"))) == "1969-12-01T00:00:00 2024-02-01T00:00:00 ");
  CHECK(wa::from_npy(path("stored.npz/age")).attrs().at("units").text() == "minutes");
  CHECK_THAT(error_of("stored.npz"), ContainsSubstring("'age', 'months', 'x'"));
  CHECK_THAT(error_of("stored.npz/y"), ContainsSubstring("no such array"));
  CHECK_THAT(error_of("bzip2.npz"), ContainsSubstring("Unzip it"));

  // The last rows come first, so that the others are reached from the points that this leaves in the stream.
  const wa::Array x = wa::from_npy(path("deflated.npz"), {100, 2000});
  for (const int row : {499, 100, 350, 0})
    CHECK(x.slice({row, 2500}).compute(client).item<std::int32_t>() == row * 3000 + 2500);
  CHECK(x.sum().compute(client).item<std::int64_t>() == std::int64_t{1'499'999} * 750'000);

  std::string bytes = e2e::read_file(path("deflated.npz"));
  bytes[bytes.size() / 2] ^= 1;
  e2e::write_file(path("deflated.npz"), bytes);
  CHECK_THAT(error_from([&] { return x.compute(client); }), ContainsSubstring("has changed"));
  CHECK_THAT(error_of("deflated.npz"), ContainsSubstring("it is damaged"));
}

}  // namespace
}  // namespace files
