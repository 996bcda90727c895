// SHIM FILE
#pragma once
#include "worker/gpu_tasks/worker_gpu.hpp"
