#pragma once

#include <mpi.h>

#include "bench/peers/graph_peer.hpp"

/// For the peers that run on two MPI ranks, each of which computes half of every row.
namespace bench {

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int owner_of(const Pattern& pattern, long point) { return point < pattern.width() / 2 ? 0 : 1; }

/// Fills in the other rank's half of the row.
inline void share_halves(Row& row) {
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, row.data(), static_cast<int>(row.size() / 2), MPI_UINT64_T,
                MPI_COMM_WORLD);
}

inline double first_ranks(double value) {
  MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return value;
}

}  // namespace bench
