#include "array/io/zip/directory.hpp"

#include <zip.h>

#include <algorithm>

namespace weft::detail::arrays {

/// The callback through which libzip reads the archive.
struct ZipDirectory::Input {
  const File* file = nullptr;  ///< Valid during a call of libzip.
  std::uint64_t position = 0;
  std::uint64_t last_read_size = 0;
  zip_error_t error{};

  zip_int64_t read(char* out, std::uint64_t size) {
    last_read_size = std::min(size, file->size() - position);
    try {
      file->read(position, {out, last_read_size});
    } catch (const Error&) {
      zip_error_set(&error, ZIP_ER_READ, EIO);
      return -1;
    }
    position += last_read_size;
    return static_cast<zip_int64_t>(last_read_size);
  }

  static zip_int64_t run(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Input& input = *static_cast<Input*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        return input.read(static_cast<char*>(data), size);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(input.position, input.file->size(), data, size, &input.error);
        if (to >= 0) input.position = to;
        return to < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(input.position);
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        static_cast<zip_stat_t*>(data)->size = input.file->size();
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&input.error, data, size);
      default:
        return 0;
    }
  }
};

ZipDirectory::ZipDirectory(const File& file) : input_{std::make_unique<Input>(Input{&file})} {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> guard{&error, zip_error_fini};
  zip_source_t* source = zip_source_function_create(Input::run, input_.get(), &error);
  if (source == nullptr) throw std::bad_alloc{};
  archive_ = zip_open_from_source(source, ZIP_RDONLY, &error);
  if (archive_ == nullptr) {
    zip_source_free(source);
    fail("the zip archive is damaged or cut short: {}. Copy or write it again.", zip_error_strerror(&error));
  }
  // zarr-python adds a member again to change it, so the last of a name counts.
  for (zip_int64_t number = 0, count = zip_get_num_entries(archive_, 0); number < count; ++number) {
    const char* given = zip_get_name(archive_, number, 0);
    std::string_view name = given != nullptr ? given : "";
    if (name.starts_with("./")) name.remove_prefix(2);
    if (!name.empty() && !name.ends_with('/') && !name.starts_with("__MACOSX/")) members_[std::string{name}] = number;
  }
}

ZipDirectory::~ZipDirectory() { zip_discard(archive_); }

ZipEntry ZipDirectory::entry(const File& file, std::uint64_t number) const {
  const std::lock_guard lock{mutex_};
  input_->file = &file;
  zip_stat_t status;
  if (zip_stat_index(archive_, number, 0, &status) != 0) fail("it is damaged: {}.", zip_strerror(archive_));
  if (status.encryption_method != ZIP_EM_NONE) fail("it is encrypted. Unzip it.");
  if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE)
    fail("it has the zip method {}, and weft reads stored and deflated members. Unzip it.", status.comp_method);
  ZipEntry entry{0, status.comp_size, status.size, status.crc, status.comp_method == ZIP_CM_DEFLATE};
  if (entry.stored_size == 0 && entry.size == 0) return entry;

  // libzip reads for one thread at a time, and does not tell where a member starts. So it is asked for the first byte,
  // which shows the place, and the rest is read without it.
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member{zip_fopen_index(archive_, number, ZIP_FL_COMPRESSED),
                                                                 zip_fclose};
  char first = 0;
  const bool is_found = member && zip_fread(member.get(), &first, 1) == 1 && input_->last_read_size == 1;
  entry.start = input_->position - 1;
  // No deflate stream expands by more than this factor.
  constexpr std::uint64_t max_ratio = 1032;
  if (!is_found || entry.stored_size > file.size() - entry.start ||
      (entry.is_deflated ? entry.size / max_ratio > entry.stored_size : entry.size != entry.stored_size))
    fail("it is damaged: its entry does not fit the zip archive. Copy or write it again.");
  return entry;
}

}  // namespace weft::detail::arrays
