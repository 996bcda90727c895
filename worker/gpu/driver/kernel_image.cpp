#include "worker/gpu/driver/kernel_image.hpp"

#ifdef WEFT_FATBIN
asm(".pushsection .rodata\n.balign 16\nweft_health_fatbin:\n.incbin \"" WEFT_FATBIN "\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const unsigned char weft_health_fatbin[];
#else
constexpr const void* weft_health_fatbin = nullptr;
#define WEFT_CUDA_MAJOR 0
#endif

namespace weft::detail::gpu {

const void* kernel_image() { return weft_health_fatbin; }

int toolkit_major() { return WEFT_CUDA_MAJOR; }

}  // namespace weft::detail::gpu
