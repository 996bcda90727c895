#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace weft::detail::arrays {

/// Makes a BLAS work on the calling thread alone, since the worker's other cores have tasks of their own. It also
/// limits the threads that call a library which is not safe for many. The user's program may use the same library, so
/// every setting is put back afterwards.
class BlasThreads {
 public:
  /// `library` is a handle for `dlsym`.
  explicit BlasThreads(void* library);

  /// Runs `calls`, which call the library and do not throw.
  void run(const std::function<void()>& calls);

 private:
  /// A library's number of threads. The functions are null if the library lacks them.
  struct Setting {
    int (*get)() = nullptr;
    void (*set)(int) = nullptr;

    /// Sets the number, and returns the old one.
    int exchange(int threads) const;
  };

  void enter();
  void leave();

  Setting of_process_{};                   ///< OpenBLAS's, which applies to the whole process.
  Setting of_openmp_{};                    ///< It applies to the calling thread.
  int (*exchange_of_mkl_)(int) = nullptr;  ///< It applies to the calling thread.
  int max_callers_;

  std::mutex mutex_;
  std::condition_variable caller_left_;
  int callers_ = 0;
  int threads_before_ = 1;  ///< The process's setting before the first of the present callers entered.
  bool has_warned_ = false;
};

}  // namespace weft::detail::arrays
