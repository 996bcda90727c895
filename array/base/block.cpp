#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/base/array_access.hpp"

namespace weft::array {

using detail::Bytes;
using detail::arrays::DeviceElements;
using detail::arrays::element_count;
using detail::arrays::format_shape;
using detail::arrays::name_of;
using detail::arrays::size_of;

namespace {

/// How a Block's elements are encoded: inline, as a shared buffer, or as GPU memory.
enum class StorageKind : std::uint8_t { copied, shared, on_device };

void expect_type(DType actual, DType wanted) {
  if (actual == wanted) return;
  throw Error{fmt::format("a block of {0} was read as {1}. Ask for {0}, or convert the array with astype.",
                          name_of(actual), name_of(wanted))};
}

/// Copies the bytes to the heap, even if there are few, so that pointers to the copy stay valid when the Block moves.
Bytes copy_of(std::string_view source) {
  Bytes bytes = Bytes::uninitialized(source.size());
  source.copy(bytes.data(), source.size());
  return bytes;
}

const Shape& checked_shape(const Shape& shape, std::size_t count) {
  if (static_cast<std::size_t>(element_count(shape)) == count) return shape;
  throw Error{fmt::format("{} elements do not fit the shape {}, which holds {}.", count, format_shape(shape),
                          element_count(shape))};
}

}  // namespace

Block::Block(DType dtype, Shape shape)
    : dtype_{dtype}, shape_{std::move(shape)}, bytes_{Bytes::uninitialized(size() * size_of(dtype))} {}

Block::Block(DType dtype, const Shape& shape, std::size_t count) : Block{dtype, checked_shape(shape, count)} {}

std::size_t Block::size() const { return static_cast<std::size_t>(element_count(shape_)); }

const Bytes& Block::for_reading(DType dtype) const {
  expect_type(dtype_, dtype);
  if (!device_elements_) return bytes_;
  const std::lock_guard lock{device_elements_->mutex};
  if (device_elements_->host.size() != device_elements_->device.size()) {
    Bytes host = Bytes::uninitialized(device_elements_->device.size());
    device_elements_->device.copy_to(host.data(), host.size());
    device_elements_->host = std::move(host);
  }
  return device_elements_->host;
}

void* Block::for_writing(DType dtype) {
  expect_type(dtype_, dtype);
  if (device_elements_) {
    bytes_ = for_reading(dtype);
    device_elements_.reset();
  }
  if (bytes_.on_heap() && bytes_.shared()) bytes_ = copy_of(bytes_.view());
  return bytes_.data();
}

void Block::expect_one_element() const {
  if (size() != 1)
    throw Error{
        fmt::format("item() needs one element, and the block has the shape {}. Use values().", format_shape(shape_))};
}

void Block::encode(detail::Writer& out) const {
  out(dtype_, shape_);
  if (device_elements_) {
    out(StorageKind::on_device);
    const std::lock_guard lock{device_elements_->mutex};
    device_elements_->device.encode(out);
  } else if (bytes_.size() < detail::Value::block_threshold) {
    out(StorageKind::copied);
    out.flat(bytes_.data(), bytes_.size());
  } else {
    // Sharing is safe, because `for_writing` copies shared bytes before it changes them.
    out(StorageKind::shared);
    out.block(bytes_);
  }
}

void Block::decode(detail::Reader& in) {
  StorageKind kind{};
  in(dtype_, shape_, kind);
  detail::Reader::expect(dtype_ <= DType::float64 && kind <= StorageKind::on_device);
  device_elements_.reset();
  bytes_ = kind == StorageKind::copied ? copy_of(in.flat(1).bytes) : kind == StorageKind::shared ? in.block() : Bytes{};
  if (kind == StorageKind::on_device) {
    device_elements_ = std::make_shared<DeviceElements>();
    device_elements_->device.decode(in, size_of(dtype_));
  }
  detail::Reader::expect((device_elements_ ? device_elements_->device.size() : bytes_.size()) ==
                         size() * size_of(dtype_));
}

}  // namespace weft::array

namespace weft::detail::arrays {

Block ArrayAccess::device_block(DType dtype, Shape shape, DeviceBytes bytes) {
  Block block;
  block.dtype_ = dtype;
  block.shape_ = std::move(shape);
  block.device_elements_ = std::make_shared<DeviceElements>();
  block.device_elements_->device = std::move(bytes);
  return block;
}

}  // namespace weft::detail::arrays
