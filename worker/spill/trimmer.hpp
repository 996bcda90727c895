// SHIM FILE
#pragma once
#include "worker/spill/heap_trimmer.hpp"
