#pragma once

// It comes first, so that compilers print a short chain of includes above its errors.
#include <weft/detail/refusals.hpp>

#include <weft/actor.hpp>
#include <weft/buffer.hpp>
#include <weft/client.hpp>
#include <weft/error.hpp>
#include <weft/exception.hpp>
#include <weft/exec.hpp>
#include <weft/future.hpp>
#include <weft/gang.hpp>
#include <weft/options.hpp>
#include <weft/primitives.hpp>
#include <weft/progress.hpp>
#include <weft/serializer.hpp>
#include <weft/slurm.hpp>
#include <weft/task.hpp>
#include <weft/when.hpp>
#include <weft/worker_local.hpp>
