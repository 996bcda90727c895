#include "common/base/digest.hpp"

#include <string>

#include "tests/support/catch.hpp"

using namespace weft::detail;

TEST_CASE("a digest is the same wherever its text is split") {
  std::string text(5000, 0);
  for (std::size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i * i);
  const std::size_t size = GENERATE(0, 16, 240, 241, 5000);
  const std::string_view whole{text.data(), size};
  for (const std::size_t split : {std::size_t{0}, size / 3, size})
    CHECK(PrefixDigest{whole.substr(0, split)}.followed_by(whole.substr(split)) == digest_of(whole));
  CHECK(digest_of(whole) != digest_of(std::string{whole} + 'x'));
}
