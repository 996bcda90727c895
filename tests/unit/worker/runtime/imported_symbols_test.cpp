#include "worker/runtime/imported_symbols.hpp"

#include "tests/support/catch.hpp"

TEST_CASE("a symbol counts as imported if some module calls it, and not if the C library merely has it") {
  CHECK(weft::detail::worker::imports_symbol("dl_iterate_ph"));
  CHECK_FALSE(weft::detail::worker::imports_symbol("l64a"));
}
