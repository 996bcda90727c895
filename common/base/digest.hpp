#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace weft::detail {

/// A 128-bit XXH3 hash. Checkpoints store keys that are made of these, so the function must never change.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  bool operator==(const Digest&) const = default;
};

[[nodiscard]] Digest digest_of(std::string_view bytes);

/// Gives the digests of texts that begin with the same bytes, and reads those only once.
class PrefixDigest {
 public:
  explicit PrefixDigest(std::string_view prefix);

  [[nodiscard]] Digest followed_by(std::string_view rest) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace weft::detail
