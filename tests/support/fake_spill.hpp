#pragma once

#include <memory>
#include <utility>

#include <weft/error.hpp>

#include "common/memory/spilled_value.hpp"

/// Stands in for a part of a value that has been written to a file.
class FakeFilePart final : public weft::detail::OnDisk {
 public:
  FakeFilePart(weft::detail::Bytes bytes, bool is_damaged) : bytes_{std::move(bytes)}, is_damaged_{is_damaged} {}
  [[nodiscard]] weft::detail::Bytes copy_to_host() const override {
    return is_damaged_ ? throw weft::Error{"damaged"} : bytes_;
  }

 private:
  weft::detail::Bytes bytes_;
  bool is_damaged_;
};

/// The placeholder that a successful write leaves for the part. It holds a copy, so the part's own memory is freed.
inline weft::detail::Bytes spilled_form(const weft::detail::Bytes& part, bool is_damaged = false) {
  return placeholder_for(std::make_unique<FakeFilePart>(weft::detail::Bytes{part.view()}, is_damaged), part.size());
}
