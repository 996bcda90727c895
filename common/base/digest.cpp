#include "common/base/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft::detail {

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

struct PrefixDigest::State {
  XXH3_state_t hash;
};

PrefixDigest::PrefixDigest(std::string_view prefix) {
  const auto state = std::make_shared<State>();
  XXH3_128bits_reset(&state->hash);
  XXH3_128bits_update(&state->hash, prefix.data(), prefix.size());
  state_ = state;
}

Digest PrefixDigest::followed_by(std::string_view rest) const {
  State whole = *state_;
  XXH3_128bits_update(&whole.hash, rest.data(), rest.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&whole.hash);
  return {hash.high64, hash.low64};
}

}  // namespace weft::detail
