#include <weft/detail/export.hpp>

namespace weft::abi_mismatch {

bool WEFT_DETAIL_STRING_ABI() noexcept { return true; }
bool WEFT_DETAIL_CONTAINER_ABI() noexcept { return true; }

}  // namespace weft::abi_mismatch
