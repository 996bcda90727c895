// Finds out how a dataset of HDF5 is stored, and reads it.

#include <algorithm>
#include <array>
#include <cmath>

#include <weft/error.hpp>

#include "array/io/netcdf/module/files.hpp"
#include "array/io/netcdf/module/hdf5_types.hpp"

namespace weft::detail::arrays {
namespace {

using Sizes = std::array<hsize_t, H5S_MAX_RANK>;

Shape shape_of(const Sizes& sizes, int axes) {
  Shape shape;
  shape.assign(sizes.begin(), sizes.begin() + axes);
  return shape;
}

/// Whether the object lies in this file, and not in one that a link leads to.
bool lies_in(hid_t object, hid_t file) {
  const auto file_name = [](hid_t id) {
    std::string name(check_hdf5(H5Fget_name(id, nullptr, 0)), '\0');
    check_hdf5(H5Fget_name(id, name.data(), name.size() + 1));
    return name;
  };
  return file_name(object) == file_name(file);
}

std::vector<Hdf5Filter> filters_of(hid_t properties) {
  std::vector<Hdf5Filter> filters;
  for (int i = 0, count = check_hdf5(H5Pget_nfilters(properties)); i < count; ++i) {
    std::array<char, 64> name{};
    unsigned flags = 0;
    std::size_t values = 0;
    const int id =
        check_hdf5(H5Pget_filter2(properties, i, &flags, &values, nullptr, name.size() - 1, name.data(), nullptr));
    filters.push_back({id, name.data(), H5Zfilter_avail(id) > 0});
  }
  return filters;
}

class OpenDataset final : public Hdf5Dataset {
 public:
  OpenDataset(Hdf5Id file, Hdf5Id dataset, const std::string& name)
      : file_{std::move(file)}, dataset_{std::move(dataset)}, type_{element_type_of(dataset_)} {
    const Hdf5Id space{H5Dget_space(dataset_)}, properties{H5Dget_create_plist(dataset_)};
    if (H5Sget_simple_extent_type(space) == H5S_NULL) throw Error{"it has no shape and no elements."};
    Sizes sizes{};
    const int axes = check_hdf5(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    layout_ = {name, type_.name, shape_of(sizes, axes)};
    const bool is_plain = !type_.needs_conversion && lies_in(dataset_, file_);
    const H5D_layout_t kind = H5Pget_layout(properties);
    if (kind == H5D_CONTIGUOUS && is_plain && H5Pget_external_count(properties) == 0) {
      const haddr_t offset = H5Dget_offset(dataset_);
      if (offset != HADDR_UNDEF && H5Dget_storage_size(dataset_) / width() == count_of(layout_.shape))
        layout_.offset = offset;
    }
    if (kind != H5D_CHUNKED) return;
    layout_.chunk = shape_of(sizes, check_hdf5(H5Pget_chunk(properties, H5S_MAX_RANK, sizes.data())));
    if (layout_.chunk.size() != layout_.shape.size() || count_of(layout_.chunk, std::size_t{1} << 33) == 0)
      throw Error{"it is damaged: its chunks do not fit its shape. Copy or write it again."};
    layout_.filters = filters_of(properties);
    unsigned options = 0;
    check_hdf5(H5Pget_chunk_opts(properties, &options));
    layout_.has_raw_chunks = is_plain && (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
    layout_.has_chunk_addresses = layout_.has_raw_chunks && are_addresses_usable();
  }

  [[nodiscard]] const Hdf5Layout& layout() const override { return layout_; }

  [[nodiscard]] RawAttributes attributes() const override {
    const LibraryLock lock;
    return attributes_of(dataset_);
  }

  [[nodiscard]] std::optional<RawChunk> find_chunk(const Shape& start) const override {
    const LibraryLock lock;
    const std::vector<hsize_t> index = list_of<hsize_t>(start);
    unsigned skipped = 0;
    haddr_t address = 0;
    hsize_t size = 0;
    // Some versions fail for a chunk that was never written. If the index is damaged instead, `read` will say so.
    const herr_t status = layout_.has_chunk_addresses
                              ? H5Dget_chunk_info_by_coord(dataset_, index.data(), &skipped, &address, &size)
                              : H5Dget_chunk_storage_size(dataset_, index.data(), &size);
    if (status < 0 || size == 0 || address == HADDR_UNDEF) return std::nullopt;
    return RawChunk{size, address, skipped};
  }

  std::uint32_t read_chunk(const Shape& start, std::span<char> out) const override {
    const LibraryLock lock;
    std::uint32_t skipped = 0;
#if H5_VERSION_GE(2, 0, 0)
    std::size_t size = out.size();
    check_hdf5(H5Dread_chunk2(dataset_, H5P_DEFAULT, list_of<hsize_t>(start).data(), &skipped, out.data(), &size));
#else
    check_hdf5(H5Dread_chunk(dataset_, H5P_DEFAULT, list_of<hsize_t>(start).data(), &skipped, out.data()));
#endif
    return skipped;
  }

  void read(const Box& box, char* out) const override {
    const LibraryLock lock;
    Shape inside = box.shape;
    for (std::size_t axis = 0; axis < inside.size(); ++axis)
      inside[axis] = std::clamp<std::int64_t>(layout_.shape[axis] - box.start[axis], 0, inside[axis]);
    // HDF5 leaves elements untouched if they were never written and the dataset is not to be filled.
    fill(count_of(box.shape), out);
    if (count_of(inside) == 0) return;
    const Hdf5Id in_file{H5Dget_space(dataset_)};
    const Hdf5Id in_memory{
        H5Screate_simple(static_cast<int>(inside.size()), list_of<hsize_t>(box.shape).data(), nullptr)};
    if (!inside.empty()) {
      const std::vector<hsize_t> counts = list_of<hsize_t>(inside);
      check_hdf5(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, list_of<hsize_t>(box.start).data(), nullptr,
                                     counts.data(), nullptr));
      check_hdf5(H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, Sizes{}.data(), nullptr, counts.data(), nullptr));
    }
    check_hdf5(H5Dread(dataset_, type_.in_memory, in_memory, in_file, H5P_DEFAULT, out));
  }

 private:
  [[nodiscard]] std::size_t width() const { return H5Tget_size(type_.in_memory); }

  void fill(std::size_t count, char* out) const {
    const std::size_t size = width();
    if (H5Pget_fill_value(Hdf5Id{H5Dget_create_plist(dataset_)}, type_.in_memory, out) < 0) std::fill_n(out, size, 0);
    for (std::size_t done = 1; done < count; done *= 2)
      std::copy_n(out, std::min(done, count - done) * size, out + done * size);
  }

  // To find an address, HDF5 walks the whole index of chunks, which must therefore be short beside a chunk. Versions
  // also differ in whether an address counts the user block, and only the oldest kind of index is relied on.
  [[nodiscard]] bool are_addresses_usable() const {
    double chunks = 1;
    for (std::size_t axis = 0; axis < layout_.shape.size(); ++axis)
      chunks *= std::ceil(static_cast<double>(layout_.shape[axis]) / static_cast<double>(layout_.chunk[axis]));
    H5D_chunk_index_t index{};
    hsize_t user_block = 0;
    check_hdf5(H5Dget_chunk_index_type(dataset_, &index));
    check_hdf5(H5Pget_userblock(Hdf5Id{H5Fget_create_plist(file_)}, &user_block));
    const std::size_t max_chunks = std::clamp<std::size_t>(count_of(layout_.chunk) * width() / 256, 16, 4096);
    return index == H5D_CHUNK_IDX_BTREE && user_block == 0 && chunks <= static_cast<double>(max_chunks);
  }

  Hdf5Id file_, dataset_;
  Hdf5ElementType type_;
  Hdf5Layout layout_;
};

Hdf5Id open_file(const std::string& path) { return Hdf5Id{H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)}; }

}  // namespace

std::unique_ptr<Hdf5Dataset> open_hdf5_dataset(const std::string& path, const std::string& name) {
  const LibraryLock lock;
  Hdf5Id file = open_file(path);
  if (H5Lexists(file, name.c_str(), H5P_DEFAULT) <= 0) return nullptr;
  Hdf5Id object{H5Oopen(file, name.c_str(), H5P_DEFAULT)};
  if (H5Iget_type(object) != H5I_DATASET) return nullptr;
  return std::make_unique<OpenDataset>(std::move(file), std::move(object), name);
}

Texts hdf5_dataset_names(const std::string& path) {
  const LibraryLock lock;
  Texts names;
  const auto add_dataset = [](hid_t root, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    const hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(root, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (object < 0) return 0;
    if (H5Iget_type(object) == H5I_DATASET) static_cast<Texts*>(list)->emplace_back(name);
    return H5Oclose(object);
  };
  check_hdf5(H5Lvisit(open_file(path), H5_INDEX_NAME, H5_ITER_INC, add_dataset, &names));
  return names;
}

}  // namespace weft::detail::arrays
