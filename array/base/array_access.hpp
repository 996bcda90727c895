#pragma once

#include <mutex>

#include <weft/array/functions.hpp>
#include <weft/detail/device_bytes.hpp>

#include "array/base/shape.hpp"

namespace weft::detail::arrays {

using NodePtr = std::shared_ptr<const Node>;
using MetadataPtr = std::shared_ptr<const Metadata>;

/// The elements of a Block that a GPU made. They are copied to `host`, under `mutex`, when the host first reads them.
struct DeviceElements {
  std::mutex mutex;
  DeviceBytes device;
  Bytes host;
};

/// Gives the implementation access to the private members of Array, Operand and Block.
struct ArrayAccess {
  static const NodePtr& node(const array::Array& array) { return array.node_; }
  static array::Array array(NodePtr node) { return array::Array{std::move(node)}; }
  static const MetadataPtr& metadata(const array::Array& array) { return array.metadata_; }
  static array::Array with_metadata(array::Array array, MetadataPtr metadata) {
    array.metadata_ = std::move(metadata);
    return array;
  }
  static const array::Array& array(const array::Operand& operand) { return operand.array_; }
  static bool is_number(const array::Operand& operand) { return operand.is_number_; }

  static const Bytes& bytes(const Block& block) { return block.for_reading(block.dtype_); }
  static void* writable(Block& block) { return block.for_writing(block.dtype_); }
  /// Returns null unless a GPU made the block.
  static DeviceElements* device_elements(const Block& block) { return block.device_elements_.get(); }
  static Block device_block(DType dtype, Shape shape, DeviceBytes bytes);
  /// The same elements, wherever they are, in another shape of the same size.
  static Block reshaped(Block block, Shape shape) {
    block.shape_ = std::move(shape);
    return block;
  }
};

}  // namespace weft::detail::arrays
