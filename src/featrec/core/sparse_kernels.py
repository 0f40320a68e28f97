"""The loops of `featrec.core.sparse`, apart so that reading data needs no compiler, and a list no SciPy."""

import numpy as np
from numpy.typing import NDArray

from featrec.core.jit import kernel


@kernel
def transposed(
    indptr: NDArray[np.int64], indices: NDArray[np.int32], data: NDArray[np.float32], places: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The rows and values of the entries, column by column. `places` has where each column starts, and is used up."""
    rows, values = np.empty(len(indices), np.int32), np.empty(len(indices), np.float32)
    for row in range(len(indptr) - 1):
        for p in range(indptr[row], indptr[row + 1]):
            at = places[indices[p]]
            rows[at], values[at], places[indices[p]] = row, data[p], at + 1
    return rows, values
