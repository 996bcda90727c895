#include "worker/exec/subreaper_protocol.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace weft::detail::exec {
namespace {

// Precedes a request's text, which holds the folder, the arguments, the CPUs, and each variable's name and value, each
// followed by a zero byte.
struct RequestHeader {
  std::size_t text_size;
  std::size_t word_count;
  std::size_t cpu_count;
};

struct StatusHeader {
  std::size_t text_size;
  int wait_status;
  std::uint16_t job_was_signalled;
  std::uint16_t subreaper_exits;
  std::size_t stragglers;
  std::uint64_t killed_at_bytes;
};

using StreamFds = std::array<int, 3>;

/// A msghdr for some bytes and the three descriptors that are passed with them.
struct MessageWithFds {
  MessageWithFds(void* start, std::size_t size) : bytes{start, size} {
    message.msg_iov = &bytes;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(StreamFds))> control{};
  msghdr message{};
};

template <class Header>
std::string with_header(const Header& header, const std::string& text) {
  return std::string{reinterpret_cast<const char*>(&header), sizeof header}.append(text);
}

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

bool receive_all(int socket, void* start, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t received = ::read(socket, static_cast<char*>(start) + done, size - done);
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    if (received > 0) done += static_cast<std::size_t>(received);
  }
  return true;
}

}  // namespace

bool send_request(int socket, const CommandRequest& request) {
  std::string text;
  const auto add = [&](const std::string& part) { text.append(part.c_str(), part.size() + 1); };
  add(request.folder);
  for (const std::string& word : request.argv) add(word);
  for (const int cpu : request.cpus) add(std::to_string(cpu));
  for (const auto& [name, value] : request.environment) {
    add(name);
    add(value);
  }
  std::string bytes = with_header(RequestHeader{text.size(), request.argv.size(), request.cpus.size()}, text);

  MessageWithFds packet{bytes.data(), bytes.size()};
  const StreamFds numbers{request.streams[0].get(), request.streams[1].get(), request.streams[2].get()};
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.message);
  rights->cmsg_len = CMSG_LEN(sizeof numbers);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), sizeof numbers);
  const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket, &packet.message, MSG_NOSIGNAL));
  return sent > 0 && send_all(socket, std::string_view{bytes}.substr(static_cast<std::size_t>(sent)));
}

std::optional<CommandRequest> receive_request(int socket) {
  RequestHeader header{};
  MessageWithFds packet{&header, sizeof header};
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &packet.message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) != sizeof header)
    return std::nullopt;
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.message);
  StreamFds numbers{};
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof numbers)) return std::nullopt;
  std::memcpy(numbers.data(), CMSG_DATA(rights), sizeof numbers);
  CommandRequest request{
      {}, {}, {}, {}, {FileDescriptor{numbers[0]}, FileDescriptor{numbers[1]}, FileDescriptor{numbers[2]}}};

  std::string text(header.text_size, '\0');
  if (!receive_all(socket, text.data(), text.size())) return std::nullopt;
  std::size_t position = 0;
  const auto next = [&] {
    std::string part = text.c_str() + position;
    position += part.size() + 1;
    return part;
  };
  request.folder = next();
  while (request.argv.size() < header.word_count) request.argv.push_back(next());
  while (request.cpus.size() < header.cpu_count) request.cpus.push_back(std::stoi(next()));
  while (position < text.size()) {
    std::string name = next();
    request.environment.emplace_hint(request.environment.end(), std::move(name), next());
  }
  return request;
}

bool send_status(int socket, const CommandStatus& outcome) {
  const StatusHeader header{outcome.start_error.size(), outcome.wait_status, outcome.job_was_signalled,
                            outcome.subreaper_exits,    outcome.stragglers,  outcome.killed_at_bytes};
  return send_all(socket, with_header(header, outcome.start_error));
}

std::optional<CommandStatus> receive_status(int socket) {
  StatusHeader header{};
  if (!receive_all(socket, &header, sizeof header)) return std::nullopt;
  CommandStatus outcome{header.wait_status,          header.job_was_signalled != 0,
                        header.subreaper_exits != 0, std::string(header.text_size, '\0'),
                        header.stragglers,           header.killed_at_bytes};
  if (!receive_all(socket, outcome.start_error.data(), header.text_size)) return std::nullopt;
  return outcome;
}

}  // namespace weft::detail::exec
