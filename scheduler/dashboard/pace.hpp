// SHIM FILE
#pragma once
#include "scheduler/dashboard/history/rate_estimator.hpp"
namespace weft::detail::dashboard {
using Pace = RateEstimator;
}
