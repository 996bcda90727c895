#include "array/io/netcdf/variable_reader.hpp"

#include <algorithm>

#include "array/base/block_bytes.hpp"
#include "array/io/netcdf/hdf5_filters.hpp"

namespace weft::detail::arrays {
namespace {

File open_unchanged(const StoredVariable& variable) {
  std::optional<File> file = File::open_for_reading(variable.path);
  if (!file) fail("{}", not_visible_on_worker_message);
  if (file->stamp() != variable.stamp) fail("it has changed since it was opened. Open it again.");
  return std::move(*file);
}

BoxReader reader_for(const Shape& shape, const ElementDecoding& decoding) {
  return {{shape, axis_order(shape.size(), false), decoding.type.width}, decoding};
}

/// Reads elements that lie in one run of the file.
class FlatReader final : public Source {
 public:
  explicit FlatReader(const StoredVariable& variable)
      : file_{open_unchanged(variable)},
        offset_{variable.extent.offset},
        reader_{reader_for(variable.shape, variable.decoding)} {}

  void read(const Box& box, char* out) override { reader_.read(file_, offset_, box, out); }

 private:
  File file_;
  std::uint64_t offset_;
  BoxReader reader_;
};

/// Reads a variable of NetCDF 3 whose records alternate with those of others.
class RecordReader final : public Source {
 public:
  explicit RecordReader(const StoredVariable& variable)
      : file_{open_unchanged(variable)},
        extent_{variable.extent},
        width_{size_of(variable.decoding.dtype())},
        stored_size_{element_count(one_record(variable.shape)) * variable.decoding.type.width},
        reader_{reader_for(one_record(variable.shape), variable.decoding)} {}

  void read(const Box& box, char* out) override {
    Box part{box.start, one_record(box.shape)};
    part.start[0] = 0;
    const std::size_t part_size = element_count(part.shape) * width_;
    const std::uint64_t step = extent_.record_size, records = box.shape[0];
    const std::uint64_t first = extent_.offset + box.start[0] * step;
    // Small records are read many at a time.
    const std::uint64_t batch = step <= 8 << 10 ? (1 << 20) / step : 0;
    const char* bytes = nullptr;
    for (std::uint64_t record = 0; record < records; ++record, out += part_size) {
      if (batch == 0) {
        reader_.read(file_, first + record * step, part, out);
        continue;
      }
      if (record % batch == 0) {
        const std::span<char> span = buffer_.reserve((std::min(batch, records - record) - 1) * step + stored_size_);
        file_.read(first + record * step, span);
        bytes = span.data();
      }
      reader_.read(bytes + record % batch * step, part, out);
    }
  }

 private:
  static Shape one_record(Shape shape) {
    shape[0] = 1;
    return shape;
  }

  File file_;
  FlatExtent extent_;
  std::size_t width_, stored_size_;
  BoxReader reader_;
  ScratchBuffer buffer_;
};

/// Reads a dataset of HDF5. Where it can, it asks the library only for a chunk's address or bytes.
class DatasetReader final : public Source {
 public:
  explicit DatasetReader(const StoredVariable& variable)
      : file_{open_unchanged(variable)},
        dataset_{open_dataset(variable)},
        layout_{dataset_->layout()},
        decoding_{variable.decoding},
        decodes_chunks_{can_decode_chunks(layout_)},
        reader_{reader_for(layout_.chunk, decoding_)} {}

  void read(const Box& box, char* out) override {
    if (!decodes_chunks_) return read_with_library(box, out);
    const std::size_t axes = box.shape.size(), width = size_of(decoding_.dtype());
    Shape counts;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const std::int64_t length = layout_.chunk[axis];
      counts.push_back((box.start[axis] + box.shape[axis] - 1) / length - box.start[axis] / length + 1);
    }
    const Shape strides = strides_of(box.shape);
    Shape index = repeated(axes, 0), corner = index;
    Box part = box;
    do {
      for (std::size_t axis = 0; axis < axes; ++axis) {
        const std::int64_t length = layout_.chunk[axis];
        corner[axis] = (box.start[axis] / length + index[axis]) * length;
        part.start[axis] = std::max(corner[axis], box.start[axis]);
        part.shape[axis] = std::min(corner[axis] + length, box.start[axis] + box.shape[axis]) - part.start[axis];
      }
      char* const place = out + (dot(part.start, strides) - dot(box.start, strides)) * width;
      const std::size_t size = element_count(part.shape) * width;
      const bool is_one_run =
          dot(part.shape, strides) - dot(repeated(axes, 1), strides) + 1 == element_count(part.shape);
      char* const dense = is_one_run ? place : part_memory_.reserve(size).data();
      read_from_chunk(corner, part, dense);
      if (!is_one_run) copy_elements(part.shape, width, dense, strides_of(part.shape), place, strides);
    } while (advance(index, counts));
  }

 private:
  static std::unique_ptr<Hdf5Dataset> open_dataset(const StoredVariable& variable) {
    std::unique_ptr<Hdf5Dataset> dataset = netcdf_library().open_dataset(variable.path, variable.dataset);
    // The library has opened the path by itself, and must have found the same file.
    static_cast<void>(open_unchanged(variable));
    // The stamp does not cover a file that a link inside this one leads to.
    if (!dataset || dataset->layout().shape.size() != variable.shape.size() ||
        stored_type(dataset->layout().type).width != variable.decoding.type.width)
      fail("it has changed since it was opened. Open it again.");
    return dataset;
  }

  void read_with_library(const Box& box, char* out) {
    const std::size_t count = element_count(box.shape);
    char* const stored = stored_memory_.reserve(count * decoding_.type.width).data();
    dataset_->read(box, stored);
    decoding_.apply(stored, count, out);
  }

  void read_from_chunk(const Shape& corner, const Box& part, char* out) {
    Box in_chunk = part;
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      if (part.start[axis] + part.shape[axis] > layout_.shape[axis]) return read_with_library(part, out);
      in_chunk.start[axis] -= corner[axis];
    }
    if (corner != corner_) load_chunk(corner);
    if (!chunk_) return read_with_library(part, out);
    if (elements_ != nullptr) return reader_.read(elements_, in_chunk, out);
    reader_.read(file_, chunk_->address, in_chunk, out);
  }

  /// Decodes the chunk, unless its elements can be read straight from the file.
  void load_chunk(const Shape& corner) {
    corner_.clear();
    elements_ = nullptr;
    chunk_ = dataset_->find_chunk(corner);
    if (chunk_ && layout_.has_chunk_addresses) {
      CodecPipeline& codecs = pipeline(chunk_->skipped_filters);
      codecs.check_size(chunk_->size);
      if (!codecs.empty()) {
        elements_ = chunk_memory_.reserve(codecs.decoded_size()).data();
        codecs.decode(file_, chunk_->address, chunk_->size, elements_);
      }
    } else if (chunk_) {
      pipeline(0).check_size(chunk_->size);
      const std::span<char> raw = stored_memory_.reserve(chunk_->size);
      CodecPipeline& codecs = pipeline(dataset_->read_chunk(corner, raw));
      elements_ = chunk_memory_.reserve(codecs.decoded_size()).data();
      codecs.decode(
          raw.size(), [&](std::span<char> bytes) { std::ranges::copy(raw, bytes.begin()); }, elements_);
    }
    corner_ = corner;
  }

  CodecPipeline& pipeline(std::uint32_t skipped_filters) {
    const auto known = pipelines_.find(skipped_filters);
    if (known != pipelines_.end()) return known->second;
    return pipelines_[skipped_filters] = pipeline_for(layout_, decoding_.type.width, skipped_filters);
  }

  File file_;
  std::unique_ptr<Hdf5Dataset> dataset_;
  const Hdf5Layout& layout_;
  ElementDecoding decoding_;
  bool decodes_chunks_;
  BoxReader reader_;
  std::map<std::uint32_t, CodecPipeline> pipelines_;
  // The chunk that was used last: where it starts, how it is stored, and its elements if it had to be decoded.
  Shape corner_;
  std::optional<RawChunk> chunk_;
  char* elements_ = nullptr;
  ScratchBuffer chunk_memory_, part_memory_, stored_memory_;
};

}  // namespace

std::unique_ptr<Source> open_variable(const StoredVariable& variable) {
  if (!variable.dataset.empty()) return std::make_unique<DatasetReader>(variable);
  if (variable.extent.record_size != 0) return std::make_unique<RecordReader>(variable);
  return std::make_unique<FlatReader>(variable);
}

}  // namespace weft::detail::arrays
