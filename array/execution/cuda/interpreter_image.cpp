#include "array/execution/cuda/interpreter_image.hpp"

#ifdef WEFT_FATBIN
// The assembler embeds the fatbin, because its megabyte would take many seconds to compile as a list of numbers.
asm(".pushsection .rodata\n.balign 16\nweft_array_fatbin:\n.incbin \"" WEFT_FATBIN "\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const unsigned char weft_array_fatbin[];
#else
constexpr const void* weft_array_fatbin = nullptr;
#endif

const void* weft::detail::arrays::interpreter::image() { return weft_array_fatbin; }
