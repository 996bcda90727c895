// SHIM FILE
#pragma once
#include "array/execution/cuda/interpreter_thread.hpp"
#define Job FusedArguments
#define Place Operand
#define Merging MergeArguments
#define Fold Reduction
#define fold reduction
#define with_fold with_reduction_state
#define run_share run_thread
#define merge_share merge_thread
