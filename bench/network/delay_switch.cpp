// weft_delay_switch PORTS MICROSECONDS: a network switch that delays every IPv4 packet, on any kernel that has TUN
// devices. It makes the devices port1, port2 and so on, and sends a packet for the address A.B.C.N to port N.

#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "common/os/file_descriptor.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using weft::detail::FileDescriptor;

constexpr std::size_t ip_header_size = 20;

struct Packet {
  Clock::time_point due;
  int port;
  std::string bytes;
};

FileDescriptor open_port(long number) {
  FileDescriptor port{::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  ("port" + std::to_string(number)).copy(request.ifr_name, IFNAMSIZ - 1);
  if (!port || ::ioctl(port.get(), TUNSETIFF, &request) != 0)
    throw std::system_error{errno, std::system_category(), "cannot make a TUN device"};
  return port;
}

[[noreturn]] void forward(const std::vector<FileDescriptor>& ports, std::chrono::microseconds delay) {
  std::vector<pollfd> watched;
  watched.reserve(ports.size());
  for (const FileDescriptor& port : ports) watched.push_back({port.get(), POLLIN, 0});
  std::deque<Packet> queue;
  std::array<char, 65536> buffer{};
  while (true) {
    for (; !queue.empty() && queue.front().due <= Clock::now(); queue.pop_front())
      std::ignore = ::write(queue.front().port, queue.front().bytes.data(), queue.front().bytes.size());
    const long wait =
        queue.empty() ? 0 : std::max(0L, std::chrono::nanoseconds{queue.front().due - Clock::now()}.count());
    const timespec timeout{wait / 1'000'000'000, wait % 1'000'000'000};
    ::ppoll(watched.data(), watched.size(), queue.empty() ? nullptr : &timeout, nullptr);
    for (const pollfd& port : watched) {
      const ssize_t size = (port.revents & POLLIN) != 0 ? ::read(port.fd, buffer.data(), buffer.size()) : 0;
      if (size < static_cast<ssize_t>(ip_header_size) || buffer[0] >> 4 != 4) continue;
      const std::size_t target = static_cast<unsigned char>(buffer[ip_header_size - 1]);
      if (target >= 1 && target <= ports.size())
        queue.push_back(
            {Clock::now() + delay, ports[target - 1].get(), {buffer.data(), static_cast<std::size_t>(size)}});
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const long count = argc == 3 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (count < 1 || count > 254)
    throw std::invalid_argument{"give the ports, from 1 to 254, and the delay in microseconds"};
  std::vector<FileDescriptor> ports;
  for (long number = 1; number <= count; ++number) ports.push_back(open_port(number));
  ::prctl(PR_SET_TIMERSLACK, 1);
  forward(ports, std::chrono::microseconds{std::strtol(argv[2], nullptr, 10)});
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft_delay_switch: %s\n", error.what());
  return 1;
}
