// SHIM FILE
#pragma once
#include "worker/gpu/placement/placement.hpp"
