// SHIM FILE
#pragma once
#include "worker/gpu/placement/ranges.hpp"
