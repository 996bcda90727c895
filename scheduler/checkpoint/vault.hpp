// SHIM FILE
#pragma once
#include "scheduler/checkpoint/database.hpp"
namespace weft::detail::checkpoint {
using Vault = Database;
}
