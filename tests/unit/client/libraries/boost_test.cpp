// The expected texts came from the headers of release 0.1.0.

#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/multi_index/identity.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>
#include <boost/unordered_map.hpp>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

namespace indices = boost::multi_index;
using Sorted = indices::ordered_unique<indices::identity<char>>;
using InOrderOfArrival = boost::multi_index_container<char, indices::indexed_by<indices::sequenced<>, Sorted>>;

struct Few : boost::container::small_vector<char, 4> {
  using small_vector::small_vector;
};

TEST_CASE("Boost's containers keep their stored form") {
  CHECK(stored_form(round_trip(boost::container::small_vector<char, 4>{'a', 'b'})) == "[char] 026162");
  CHECK(stored_form(round_trip(boost::container::static_vector<char, 4>{'a', 'b'})) == "[char] 026162");
  CHECK(stored_form(round_trip(Few{'a', 'b'})) == "[char] 026162");
  CHECK(stored_form(round_trip(InOrderOfArrival{'b', 'a'})) == "[char] 026261");
  CHECK(stored_form(round_trip(boost::container::flat_map<char, bool>{{'a', true}})) == "[{char, bool}] 016101");
  CHECK(stored_form(round_trip(boost::unordered_map<char, bool>{{'a', true}})) == "[{char, bool}] 016101");
}

struct FewWithUnit : boost::container::small_vector<char, 3> {
  char unit = 0;
};

TEST_CASE("Boost's containers that are more than their elements are refused") {
  using weft::detail::is_sendable;
  CHECK_FALSE(is_sendable<boost::circular_buffer<int>>);
  CHECK_FALSE(is_sendable<boost::multi_index_container<char, indices::indexed_by<Sorted, indices::sequenced<>>>>);
  CHECK_FALSE(is_sendable<FewWithUnit>);
}

}  // namespace
}  // namespace values
