#pragma once

#include "array/io/zip/directory.hpp"

/// Reads any part of a zip archive's member. The checksum is verified when a stored member is read in one piece, and
/// when a deflated one is read to its end.
namespace weft::detail::arrays {

/// Points in a deflate stream from which inflating can resume. Readers on any thread add to them and use them.
class ResumePoints;
[[nodiscard]] std::shared_ptr<ResumePoints> new_resume_points();

[[nodiscard]] std::unique_ptr<Readable> stored_member(std::shared_ptr<const File> file, const ZipEntry& entry);
[[nodiscard]] std::unique_ptr<Readable> deflated_member(std::shared_ptr<const File> file, const ZipEntry& entry,
                                                        std::shared_ptr<ResumePoints> points);

}  // namespace weft::detail::arrays
