#pragma once

namespace weft {

/// Specialise this to send a type that is not yours, or that has no default constructor. It takes precedence over every
/// other way of sending the type, so each file that sends the type must see it first.
///
///     template <>
///     struct weft::Serializer<Range> {
///       static void save(auto& archive, const Range& range) { archive(range.low(), range.high()); }
///       static Range load(auto& archive) {
///         double low = 0, high = 0;
///         archive(low, high);
///         return Range{low, high};
///       }
///     };
///
/// `load` must read the types that `save` wrote, in the same order. `archive.template read<T>()` reads one value and
/// returns it, which also works for a type without a default constructor.
template <class T>
struct Serializer {
  using IsNotSpecialised = void;  // Internal: not part of the API.
};

/// Declares that a container which weft does not know has no state besides its elements:
///
///     template <class T>
///     struct weft::Serializer<Ring<T>> : weft::ElementsOnly {};
///
/// It needs a default constructor, `value_type`, `begin`, `end`, `clear`, and `push_back` or `insert(position, value)`.
/// A map has `key_type`, `mapped_type` and `emplace_hint` instead of the last.
struct ElementsOnly {};

}  // namespace weft
