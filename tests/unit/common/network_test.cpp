#include "common/net/address.hpp"

#include <fcntl.h>

#include "common/os/file_descriptor.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;

TEST_CASE("addresses are read and written, IPv6 in brackets") {
  CHECK(Address::parse("tcp://node7:8786").host == "node7");
  CHECK(Address::parse("tls://node7:8786").port == 8786);
  CHECK(Address::parse("[::1]:1").host == "::1");
  CHECK(Address::parse("tcp://[2001:db8::7]:65535").text() == "[2001:db8::7]:65535");
  CHECK(Address::parse("192.0.2.1:80").text() == "192.0.2.1:80");
}

TEST_CASE("what is not an address is refused") {
  const std::string text = GENERATE("", "node", "node:", ":80", "node:65536", "node:-1", "::1:80", "[::1]", "[]:80",
                                    "http://node:80", "a b:80", "node:80x");
  CHECK_THROWS_WITH(Address::parse(text), ContainsSubstring("HOST:PORT"));
}

TEST_CASE("a port range is one port or two in order") {
  CHECK(PortRange::parse("8786").first == 8786);
  CHECK(PortRange::parse("8786").last == 8786);
  CHECK(PortRange::parse("9000:9010").last == 9010);
  CHECK(PortRange::parse("0").last == 0);
  for (const char* text : {"", "9010:9000", "0:10", "1:2:3", "70000", "9000:", "http"}) {
    CHECK_THROWS_WITH(PortRange::parse(text), ContainsSubstring("9000:9010"));
  }
}

TEST_CASE("a missing interface is an error that lists those that exist") {
  CHECK_THROWS_WITH(interface_address("absent0"),
                    ContainsSubstring("absent0 does not exist") && ContainsSubstring("lo (127.0.0.1)"));
}

TEST_CASE("a later preference is used with a note") {
  const ScratchFolder folder;
  const FileDescriptor saved{::dup(STDERR_FILENO)};
  ::dup2(FileDescriptor{::open(folder.write("log", "").c_str(), O_WRONLY)}.get(), STDERR_FILENO);
  const std::string first = interface_address("lo,absent0");
  const std::string log_of_first = folder.read("log");
  const std::string second = interface_address("absent0, lo");
  ::dup2(saved.get(), STDERR_FILENO);

  CHECK(first == "127.0.0.1");
  CHECK(log_of_first.empty());
  CHECK(second == "127.0.0.1");
  CHECK_THAT(folder.read("log"), ContainsSubstring("lo (127.0.0.1), since absent0 does not exist"));
}

TEST_CASE("interfaces that are down or have no address are passed over, and IPv6 alone will do") {
  const std::vector<Interface> interfaces{
      {"ib0", false, {"192.0.2.1"}}, {"ib1", true, {}}, {"eth0", true, {"2001:db8::7"}}};
  CHECK(interface_address("ib0,ib1,eth0", interfaces) == "2001:db8::7");
  CHECK_THROWS_WITH(interface_address("ib0,ib1", interfaces), ContainsSubstring("ib0 is down, ib1 has no address"));
}
