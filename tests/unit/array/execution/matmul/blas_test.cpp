#include "array/execution/matmul/blas.hpp"

#include <dlfcn.h>

#include <atomic>
#include <thread>

#include "tests/support/catch.hpp"
#include "tests/support/skip.hpp"

using namespace weft::detail::arrays;

TEST_CASE("a BLAS that is named must work, and one that is searched for may be missing") {
  CHECK(Blas::find({{"WEFT_BLAS", "off"}}, {"libopenblas.so.0"}) == nullptr);
  CHECK(Blas::find({}, {"/no/such/blas.so", SERIAL_BLAS}) == nullptr);
  CHECK_THROWS_WITH(Blas::find({{"WEFT_BLAS", "/no/such/blas.so"}}, {}), ContainsSubstring("unset it"));
  CHECK_THROWS_WITH(Blas::find({{"WEFT_BLAS", SERIAL_BLAS}}, {}), ContainsSubstring("has no sgemm_"));
}

TEST_CASE("the program's own BLAS is used, on one thread, and keeps its setting") {
  void* const library = ::dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return skip("OpenBLAS is not installed");
  const auto threads = reinterpret_cast<int (*)()>(::dlsym(library, "openblas_get_num_threads"));
  reinterpret_cast<void (*)(int)>(::dlsym(library, "openblas_set_num_threads"))(2);
  const int before = threads();

  const std::unique_ptr<Blas> blas = Blas::find({}, {Blas::search_path({}).front()});
  REQUIRE(blas != nullptr);
  const std::vector<float> left{1, 2, 3, 4, 5, 6}, right{1, 10, 100};
  std::vector<float> result{0.5F, 0.25F};
  blas->multiply({weft::array::DType::float32, 2, 3, 1, left.data(), right.data(), result.data(), true});
  CHECK(result == std::vector{321.5F, 654.25F});

  int during = 0;
  BlasThreads{library}.run([&] { during = threads(); });
  CHECK((during == 1 || ::dlsym(library, "omp_get_max_threads") != nullptr));
  CHECK(threads() == before);
}

TEST_CASE("threads take turns in an OpenBLAS that has no locks") {
  void* const library = ::dlopen(SERIAL_BLAS, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  BlasThreads blas{library};
  std::atomic<int> inside = 0, meetings = 0, calls = 0;
  const auto call = [&] {
    if (++inside > 1) ++meetings;
    std::this_thread::yield();
    --inside;
    ++calls;
  };
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int j = 0; j < 200; ++j) blas.run(call);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(calls == 800);
  CHECK(meetings == 0);
}
