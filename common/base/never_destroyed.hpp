#pragma once

#include "common/base/happens_before.hpp"

namespace weft::detail {

/// The process's one object of this type, for state that threads may use while the process exits. The first caller
/// makes it, and ThreadSanitizer is told that all others come later, which the compiler's own guard would hide.
template <class T>
[[nodiscard]] inline T& never_destroyed() {
  static T* const object = [] {
    T* made = new T;
    tsan::release(&object);
    return made;
  }();
  tsan::acquire(&object);
  return *object;
}

}  // namespace weft::detail
