// The toolkit's real NVRTC, which needs no GPU.

#include "worker/gpu/compiler/nvrtc.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/variables.hpp"

using weft::detail::gpu::Nvrtc;

TEST_CASE("NVRTC is found in the toolkit, or where WEFT_NVRTC says") {
  const Nvrtc usual = Nvrtc::find(Nvrtc::search_path({}), 80, 13000);
  CHECK_THAT(usual.description(), ContainsSubstring(TOOLKIT_LIBRARIES));
  CHECK(Nvrtc::find(Nvrtc::search_path(variables("WEFT_NVRTC=" TOOLKIT_LIBRARIES)), 80, 13000).description() ==
        usual.description());
  const ScratchFolder empty;
  CHECK_THROWS_WITH(Nvrtc::find(Nvrtc::search_path({{"WEFT_NVRTC", empty.path()}}), 80, 13000),
                    ContainsSubstring("was not found"));
}

TEST_CASE("an NVRTC that does not suit the driver or the GPU is passed over, with the reason") {
  std::vector<std::string> libraries = Nvrtc::search_path(variables("WEFT_NVRTC=" TOOLKIT_LIBRARIES));
  CHECK_THROWS_WITH(Nvrtc::find(libraries, 80, 11080), ContainsSubstring("newer than the driver"));
  CHECK_THROWS_WITH(Nvrtc::find(libraries, 35, 13000), ContainsSubstring("sm_35"));
  CHECK_THROWS_WITH(Nvrtc::find({"libm.so.6"}, 80, 13000), ContainsSubstring("has no nvrtcVersion"));
  libraries.insert(libraries.begin(), {"libm.so.6", "/no/such/library"});
  // NVRTC does not know sm_99, but a GPU of that generation runs code for sm_90.
  CHECK_THAT(Nvrtc::find(libraries, 99, 13000).compile("__global__ void k() {}", {}, 99).log,
             ContainsSubstring("sm_90"));
}

TEST_CASE("source that does not compile gives the compiler's message") {
  const Nvrtc nvrtc = Nvrtc::find(Nvrtc::search_path({}), 80, 13000);
  CHECK_THROWS_WITH(nvrtc.compile("__global__ void k() { oops; }", {}, 80), ContainsSubstring("oops"));
}
