// SHIM FILE
#pragma once
#include "worker/gpu/discovery/discovery.hpp"
