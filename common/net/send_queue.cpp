#include "common/net/send_queue.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>

namespace weft::detail {
namespace {

constexpr std::size_t bytes_per_turn = std::size_t{4} << 20;
constexpr std::size_t bytes_per_encryption = std::size_t{256} << 10;

}  // namespace

void SendQueue::Queue::add(Bytes part) {
  bytes += part.size();
  if (part.size() != 0) parts.push_back(std::move(part));
}

void SendQueue::Queue::consume(std::size_t count) {
  bytes -= count;
  for (offset += count; !parts.empty() && offset >= parts.front().size(); parts.pop_front())
    offset -= parts.front().size();
}

void SendQueue::add_raw(FrameParts parts) {
  for (Bytes& part : parts) raw_.add(std::move(part));
}

void SendQueue::add_frame(FrameParts parts) {
  for (Bytes& part : parts) frames_.add(std::move(part));
}

void SendQueue::open(Tls* tls) {
  open_ = true;
  tls_ = tls;
}

void SendQueue::encrypt_some() {
  for (std::size_t taken = 0; frames_.bytes != 0 && taken < bytes_per_encryption;) {
    const std::string_view piece = frames_.parts.front().view().substr(frames_.offset, bytes_per_encryption);
    tls_->encrypt(piece);
    taken += piece.size();
    frames_.consume(piece.size());
  }
  raw_.add(tls_->take_ciphertext());
}

SendQueue::Progress SendQueue::write_to(int socket) {
  for (std::size_t written = 0; written < bytes_per_turn;) {
    if (raw_.bytes == 0 && tls_ != nullptr) encrypt_some();
    Queue& queue = raw_.bytes == 0 && open_ ? frames_ : raw_;
    if (queue.bytes == 0) return Progress::drained;

    std::array<iovec, 64> pieces;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    msghdr message{};
    message.msg_iov = pieces.data();
    for (std::size_t skip = queue.offset; Bytes & part : queue.parts) {
      const iovec& piece =
          pieces[message.msg_iovlen++] = {part.data() + skip, std::min(part.size() - skip, bytes_per_turn)};
      skip = 0;
      if (piece.iov_len == bytes_per_turn || message.msg_iovlen == pieces.size()) break;
    }
    const ssize_t count = ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0) return errno == EAGAIN || errno == EINTR || errno == ENOBUFS ? Progress::blocked : Progress::broken;
    queue.consume(static_cast<std::size_t>(count));
    written += static_cast<std::size_t>(count);
  }
  return Progress::blocked;
}

}  // namespace weft::detail
