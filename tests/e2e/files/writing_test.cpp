// Tests writes that fail, are interrupted, or would destroy something.

#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <thread>

#include "tests/e2e/files/support.hpp"
#include "tests/support/skip.hpp"

namespace files {
namespace {

using e2e::Sandbox;

wa::Block fail_on_last(const wa::Block& block) {
  if (block.values<std::int64_t>().back() == 99) throw std::runtime_error{"no good"};
  return block;
}
WEFT_TASK(fail_on_last);

bool holds_range(const weft::Client& client, const std::string& path, int count) {
  return are_same(open(path).compute(client), wa::arange(count).compute(client));
}

TEST_CASE_METHOD(Sandbox, "a write that fails leaves what was there, and nothing else") {
  const std::string name = GENERATE(from_range(in_each_format("x")));
  const weft::Client client = e2e::local_cluster(2, 1);
  const auto write_badly = [&] { write(client, wa::arange(100, {10}).map_blocks(fail_on_last), path(name)); };

  CHECK_THAT(error_from(write_badly), ContainsSubstring("no good"));
  CHECK(names_in(path("")).empty());
  write(client, wa::arange(3), path(name));
  CHECK_THAT(error_from(write_badly), ContainsSubstring("no good"));
  CHECK(names_in(path("")) == name);
  CHECK(holds_range(client, path(name), 3));
}

TEST_CASE_METHOD(Sandbox, "a write whose client is killed leaves what was there, and nothing that looks whole") {
  const std::string name = GENERATE(from_range(in_each_format("x")));
  const std::string target = path("out/" + name);
  fs::create_directory(path("out"));
  const weft::Client client = e2e::local_cluster(1, 1);
  write(client, wa::arange(3), target);

  const pid_t writer =
      start_program({fs::read_symlink("/proc/self/exe"), "--write", target, path("reached"), path("gate")});
  tally("reached").await();
  e2e::send_signal(writer, SIGKILL);
  e2e::await_end_of(writer);

  CHECK(holds_range(client, target, 3));
  const std::string draft = path("out/" + names_in(path("out")).substr(name.size() + 1) + "/draft");
  REQUIRE(fs::exists(draft));
  if (name == "x.npy")
    CHECK_THAT(error_from([&] { static_cast<void>(wa::from_npy(draft)); }), ContainsSubstring("does not start as"));
  else if (name == "x.nc")
    CHECK_THAT(error_from([&] { static_cast<void>(wa::from_netcdf(draft, "x")); }),
               ContainsSubstring("did not finish"));
  else
    CHECK_THAT(error_from_reading(client, draft), ContainsSubstring("did not finish"));

  write(client, wa::arange(5), target);
  CHECK(holds_range(client, target, 5));
}

TEST_CASE_METHOD(Sandbox, "a write outlasts the loss of a worker") {
  const std::string name = GENERATE(from_range(in_each_format("x")));
  const weft::Client client = e2e::local_cluster(2, 1);
  const std::jthread killer{[&] {
    const pid_t worker = tally("reached").adder();
    e2e::send_signal(worker, SIGKILL);
    e2e::await_end_of(worker);
    tally("gate").add();
  }};
  write(client, array_with_blocking_chunk(tally("reached"), tally("gate")), path(name));
  CHECK(tally("reached").count() == 2);
  CHECK(holds_range(client, path(name), 100));
}

TEST_CASE_METHOD(Sandbox, "a full disk is named, and costs nothing that was there") {
  const std::string name = GENERATE(from_range(in_each_format("x")));
  const std::string disk = path("disk"), target = disk + "/" + name;
  fs::create_directory(disk);
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("tmpfs", disk.c_str(), "tmpfs", 0, "size=256k") != 0) {
    skip("this case needs the right to mount a small file system.");
    return;
  }
  {
    const weft::Client client = e2e::local_cluster(2, 1);
    write(client, wa::arange(3), target);
    CHECK_THAT(error_from([&] { write(client, wa::random({100'000}, {10'000}, 1), target); }),
               ContainsSubstring("No space left on device. Make room") && ContainsSubstring(target));
    CHECK(holds_range(client, target, 3));
    CHECK(names_in(disk) == name);
  }
  ::umount2(disk.c_str(), MNT_DETACH);
}

TEST_CASE_METHOD(Sandbox, "an array can replace its own file, through a link too, which keeps its permissions") {
  const std::string name = GENERATE(from_range(in_each_format("a 'b'\n%")));
  const weft::Client client = e2e::local_cluster(2, 1);
  write(client, wa::arange(100, {10}) + 1, path(name));
  fs::permissions(path(name), fs::perms::owner_all);
  const std::string link = path("link-" + name);
  fs::create_symlink(name, link);

  const wa::Array old = open(link);
  write(client, old.slice({{0, 50}}) - 1, link);
  CHECK(holds_range(client, path(name), 50));
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path(name)).permissions() == fs::perms::owner_all);
  CHECK_THAT(error_from([&] { static_cast<void>(old.compute(client)); }), ContainsSubstring("has changed since"));
}

TEST_CASE_METHOD(Sandbox,
                 "a file that is written again in the same shape is another, to old arrays and to a checkpoint") {
  const std::string name = GENERATE(from_range(in_each_format("x")));
  for (const double value : {1.0, 7.0}) {
    const weft::Client client = e2e::start({.checkpoint = path("checkpoint"), .nworkers = 1, .nthreads = 1});
    const std::optional<wa::Array> old = fs::exists(path(name)) ? std::optional{open(path(name))} : std::nullopt;
    write(client, wa::full({100}, {10}, value), path(name));
    CHECK(open(path(name)).mean().compute(client.with({.durable = true})).item<double>() == value);
    if (old) CHECK_THAT(error_from([&] { static_cast<void>(old->compute(client)); }), ContainsSubstring("has changed"));
  }
}

TEST_CASE_METHOD(Sandbox, "a store whose first chunk is replaced under the same metadata has changed") {
  const weft::Client client = e2e::local_cluster(1, 1);
  wa::zeros({100}).to_zarr(client, path("x"), {.zarr_format = 2});
  wa::arange(100).to_zarr(client, path("y"), {.zarr_format = 2});
  const wa::Array old = open(path("x"));
  fs::rename(path("y/0"), path("x/0"));
  CHECK_THAT(error_from([&] { static_cast<void>(old.compute(client)); }), ContainsSubstring("has changed"));
}

TEST_CASE_METHOD(Sandbox, "a store keeps its chunks, and its path may be relative or end in a slash") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Array x = wa::random({7, 10}, {4, 6}, 1);
  x.to_zarr(client, fs::relative(path("new/folders/x")).native() + "/");
  CHECK(wa::from_zarr(path("new/folders/x/")).chunks() == x.chunks());
}

TEST_CASE_METHOD(Sandbox, "what is not an array of that format is never replaced") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Array x = wa::arange(3);
  fs::create_directory(path("home"));
  e2e::write_file(path("home/thesis"), "text");
  x.to_zarr(client, path("group"), {.variable = "x"});
  const auto error_of = [&](const std::string& name, const wa::ToZarrOptions& options = {}) {
    return error_from([&] { x.to_zarr(client, path(name), options); });
  };

  CHECK_THAT(error_of("home"), ContainsSubstring("is not a Zarr array"));
  CHECK_THAT(error_of("home/thesis"), ContainsSubstring("is not a Zarr array"));
  CHECK_THAT(error_of("home", {.variable = "x"}), ContainsSubstring("is not a Zarr group"));
  CHECK_THAT(error_of("group"), ContainsSubstring("it is a Zarr group"));
  CHECK_THAT(error_of("group/x/c"), ContainsSubstring("inside a Zarr array"));
  CHECK_THAT(error_of("group", {.variable = "../home"}), ContainsSubstring("cannot name a variable"));
  CHECK_THAT(error_of("group/y", {.zarr_format = 2}), ContainsSubstring("its group is Zarr 3"));
  CHECK_THAT(error_of("y", {.zarr_format = 4}), ContainsSubstring("Use 2 or 3"));
  CHECK_THAT(error_of("y", {.dimensions = {"a", "b"}}), ContainsSubstring("2 dimension names"));
  CHECK_THAT(error_from([&] { x.to_npy(client, path("home")); }), ContainsSubstring("is no file"));
  CHECK_THAT(error_from([&] { x.to_npy(client, path("none/x.npy")); }), ContainsSubstring("nothing can be made in"));
  CHECK_THAT(error_from([&] { x.to_zarr(client, ""); }), ContainsSubstring("not a path"));
  CHECK_THAT(error_from([&] { x.to_zarr(client, "s3://bucket/x"); }), ContainsSubstring("URL"));

  CHECK(names_in(path("")) == "group home");
  CHECK(e2e::read_file(path("home/thesis")) == "text");
  CHECK(holds_range(client, path("group/x"), 3));
}

}  // namespace
}  // namespace files
