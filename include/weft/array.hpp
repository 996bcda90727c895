#pragma once

#include <weft/array/array.hpp>
#include <weft/array/block.hpp>
#include <weft/array/functions.hpp>
#include <weft/array/groupby.hpp>
#include <weft/array/linalg.hpp>
#include <weft/array/manipulation.hpp>
#include <weft/array/metadata.hpp>
#include <weft/array/netcdf.hpp>
#include <weft/array/rolling.hpp>
#include <weft/weft.hpp>
