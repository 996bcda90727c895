#include "common/net/frame.hpp"

#include <fmt/core.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "common/net/protocol_error.hpp"

namespace weft::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "frames and values are written in the machine's order");

struct Prefix {
  std::uint32_t message_size;
  std::uint32_t attachment_count;
};

constexpr std::size_t first_buffer = std::size_t{4} << 10;
constexpr std::size_t usual_buffer = std::size_t{256} << 10;

}  // namespace

FrameParts make_frame(const google::protobuf::MessageLite& message, std::vector<Bytes> attachments) {
  const std::size_t message_size = message.ByteSizeLong();
  const Prefix prefix{static_cast<std::uint32_t>(message_size), static_cast<std::uint32_t>(attachments.size())};
  Bytes head = Bytes::uninitialized(sizeof prefix + attachments.size() * sizeof(std::uint64_t) + message_size);
  char* next = head.data();
  const auto put = [&](const auto& item) {
    std::memcpy(next, &item, sizeof item);
    next += sizeof item;
  };
  put(prefix);
  for (const Bytes& attachment : attachments) put(std::uint64_t{attachment.size()});
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(next));
  attachments.insert(attachments.begin(), std::move(head));
  return attachments;
}

bool FrameReader::reading_directly() const {
  return !attachments_.empty() && attachments_.back().size() >= Value::block_threshold;
}

std::span<char> FrameReader::space() {
  if (reading_directly()) {
    Bytes& target = attachments_.back();
    return {target.data() + attachment_filled_, target.size() - attachment_filled_};
  }
  std::size_t capacity = std::max(buffer_.size(), first_buffer);
  if (buffered() == capacity || (was_full_ && capacity < usual_buffer)) capacity *= 2;
  if (buffered() == 0) capacity = std::min(capacity, usual_buffer);
  if (capacity != buffer_.size()) {
    Bytes resized = Bytes::uninitialized(capacity);
    std::memcpy(resized.data(), buffer_.data() + begin_, buffered());
    buffer_ = std::move(resized);
  } else if (begin_ != 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, buffered());
  }
  end_ -= std::exchange(begin_, 0);
  return {buffer_.data() + end_, capacity - end_};
}

void FrameReader::filled(std::size_t count) {
  if (reading_directly()) {
    attachment_filled_ += count;
  } else {
    end_ += count;
    was_full_ = end_ == buffer_.size();
  }
}

std::optional<std::string_view> FrameReader::raw(std::size_t count) {
  if (buffered() < count) return std::nullopt;
  const std::string_view bytes{buffer_.data() + begin_, count};
  begin_ += count;
  return bytes;
}

std::optional<Frame> FrameReader::next() {
  if (sizes_.empty() && !read_message()) return std::nullopt;
  if (!sizes_.empty() && !read_attachments()) return std::nullopt;
  return Frame{message_, std::exchange(attachments_, {})};
}

bool FrameReader::read_message() {
  Prefix prefix{};
  if (buffered() < sizeof prefix) return false;
  std::memcpy(&prefix, buffer_.data() + begin_, sizeof prefix);
  if (prefix.message_size > limits.message_bytes || prefix.attachment_count > limits.attachments) {
    throw ProtocolError{fmt::format("a frame of {} bytes and {} attachments is past the limits of {} and {}",
                                    prefix.message_size, prefix.attachment_count, limits.message_bytes,
                                    limits.attachments)};
  }
  const std::size_t table_size = prefix.attachment_count * sizeof(std::uint64_t);
  const std::optional<std::string_view> whole = raw(sizeof prefix + table_size + prefix.message_size);
  if (!whole) return false;
  message_ = whole->substr(sizeof prefix + table_size);
  if (prefix.attachment_count == 0) return true;

  sizes_.resize(prefix.attachment_count);
  std::memcpy(sizes_.data(), whole->data() + sizeof prefix, table_size);
  if (*std::max_element(sizes_.begin(), sizes_.end()) > limits.attachment_bytes) {
    throw ProtocolError{fmt::format("an attachment is past the limit of {} bytes", limits.attachment_bytes)};
  }
  kept_message_ = Bytes{message_};
  message_ = kept_message_.view();
  return true;
}

bool FrameReader::read_attachments() {
  while (true) {
    if (attachments_.empty() || attachment_filled_ == attachments_.back().size()) {
      if (attachments_.size() == sizes_.size()) break;
      attachments_.push_back(Bytes::uninitialized(sizes_[attachments_.size()]));
      attachment_filled_ = 0;
      continue;
    }
    if (buffered() == 0) return false;
    Bytes& target = attachments_.back();
    const std::size_t count = std::min(buffered(), target.size() - attachment_filled_);
    std::memcpy(target.data() + attachment_filled_, buffer_.data() + begin_, count);
    attachment_filled_ += count;
    begin_ += count;
  }
  sizes_.clear();
  return true;
}

}  // namespace weft::detail
