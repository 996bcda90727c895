#pragma once

#include <string>
#include <type_traits>
#include <typeinfo>

#include <weft/detail/export.hpp>

namespace weft {

namespace detail {
[[nodiscard]] WEFT_API void* find_or_build(const std::string& name, const std::type_info& type, void* (*make)(void*),
                                           void* maker);
}

// GCC would suspect the reference of pointing into a temporary name.
#pragma GCC diagnostic push
#if __GNUC__ >= 13
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif

/// The object of this name in this worker, such as a model or a handle. The first task to ask makes it with `build()`,
/// while others that ask wait. A new or restarted worker builds its own. It is never sent, copied or destroyed.
///
/// Tasks on all the worker's threads share it, so they must only read it, or lock. If `build` throws, its caller gets
/// the exception and the next one tries again. Throws Error if the name belongs to an object of another type.
///
///     const Model& model = weft::worker_local("model " + path, [&] { return Model::load(path); });
template <class Build>
[[nodiscard]] auto& worker_local(const std::string& name, Build build) {
  using T = std::remove_cvref_t<std::invoke_result_t<Build&>>;
  static_assert(!std::is_void_v<T>, "weft: the function given to worker_local must return the object.");
  const auto make = [](void* maker) -> void* { return new T((*static_cast<Build*>(maker))()); };
  return *static_cast<T*>(detail::find_or_build(name, typeid(T), make, &build));
}

#pragma GCC diagnostic pop

}  // namespace weft
