// SHIM FILE
#pragma once
#include "worker/gpu/placement/binding.hpp"
