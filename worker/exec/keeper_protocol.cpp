#include "worker/exec/keeper_protocol.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace weft::detail::external {
namespace {

// The text is the folder, the words, the CPUs, and each variable's name and value, with a zero after each.
struct ErrandHead {
  std::size_t text_size;
  std::size_t word_count;
  std::size_t cpu_count;
};

struct VerdictHead {
  std::size_t text_size;
  int wait_status;
  std::uint16_t job_was_signalled;
  std::uint16_t keeper_is_spent;
  std::size_t stragglers;
  std::uint64_t killed_at_bytes;
};

using Numbers = std::array<int, 3>;

/// Some bytes, and room for the descriptors that go with them.
struct Parcel {
  Parcel(void* start, std::size_t size) : bytes{start, size} {
    message.msg_iov = &bytes;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Numbers))> control{};
  msghdr message{};
};

template <class Head>
std::string joined_to(const Head& head, const std::string& text) {
  return std::string{reinterpret_cast<const char*>(&head), sizeof head}.append(text);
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

bool send_errand(int socket, const Errand& errand) {
  std::string text;
  const auto add = [&](const std::string& part) { text.append(part.c_str(), part.size() + 1); };
  add(errand.folder);
  for (const std::string& word : errand.words) add(word);
  for (const int cpu : errand.cpus) add(std::to_string(cpu));
  for (const auto& [name, value] : errand.environment) {
    add(name);
    add(value);
  }
  std::string bytes = joined_to(ErrandHead{text.size(), errand.words.size(), errand.cpus.size()}, text);

  Parcel parcel{bytes.data(), bytes.size()};
  const Numbers numbers{errand.streams[0].get(), errand.streams[1].get(), errand.streams[2].get()};
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  rights->cmsg_len = CMSG_LEN(sizeof numbers);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), sizeof numbers);
  const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket, &parcel.message, MSG_NOSIGNAL));
  return sent > 0 && send_all(socket, std::string_view{bytes}.substr(static_cast<std::size_t>(sent)));
}

std::optional<Errand> receive_errand(int socket) {
  ErrandHead head{};
  Parcel parcel{&head, sizeof head};
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &parcel.message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) != sizeof head)
    return std::nullopt;
  const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  Numbers numbers{};
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof numbers)) return std::nullopt;
  std::memcpy(numbers.data(), CMSG_DATA(rights), sizeof numbers);
  Errand errand{{}, {}, {}, {}, {FileDescriptor{numbers[0]}, FileDescriptor{numbers[1]}, FileDescriptor{numbers[2]}}};

  std::string text(head.text_size, '\0');
  if (!receive_all(socket, text.data(), text.size())) return std::nullopt;
  std::size_t position = 0;
  const auto next = [&] {
    std::string part = text.c_str() + position;
    position += part.size() + 1;
    return part;
  };
  errand.folder = next();
  while (errand.words.size() < head.word_count) errand.words.push_back(next());
  while (errand.cpus.size() < head.cpu_count) errand.cpus.push_back(std::stoi(next()));
  while (position < text.size()) {
    std::string name = next();
    errand.environment.emplace_hint(errand.environment.end(), std::move(name), next());
  }
  return errand;
}

bool send_verdict(int socket, const Verdict& verdict) {
  const VerdictHead head{verdict.refusal.size(),  verdict.wait_status, verdict.job_was_signalled,
                         verdict.keeper_is_spent, verdict.stragglers,  verdict.killed_at_bytes};
  return send_all(socket, joined_to(head, verdict.refusal));
}

std::optional<Verdict> receive_verdict(int socket) {
  VerdictHead head{};
  if (!receive_all(socket, &head, sizeof head)) return std::nullopt;
  Verdict verdict{head.wait_status,          head.job_was_signalled != 0,
                  head.keeper_is_spent != 0, std::string(head.text_size, '\0'),
                  head.stragglers,           head.killed_at_bytes};
  if (!receive_all(socket, verdict.refusal.data(), head.text_size)) return std::nullopt;
  return verdict;
}

}  // namespace weft::detail::external
