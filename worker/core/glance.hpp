// SHIM FILE
#pragma once
#include "worker/core/memory/memory_use.hpp"
namespace weft::detail {
using worker::MemoryUse;
}
