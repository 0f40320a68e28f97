"""Local kernel ridge regression (Bottou and Vapnik, 1992): each query is explained by its nearest examples alone."""

from typing import Any

import numpy as np

from featrec.core.jit import inline, kernel
from featrec.core.sparse import Csr, Floats

_SWEEPS = 8


@inline
def _likeness(cosine: Any) -> Any:
    """The kernel. Its fifth power counts conjunctions of features, and a little of the cosine keeps weak matches."""
    return cosine * (0.15 + 0.85 * cosine**4)


@kernel
def local_weights(nearest: Csr, examples: Csr, ridge: float) -> Floats:
    """For each row of `nearest`, the w >= 0 that minimizes w'(K + ridge I)w / 2 - w'k, by coordinate descent.

    `nearest` is queries x examples, and holds cosines. The examples have unit length. k holds the kernel of the query
    with each of its nearest, and K that of each two of these.
    """
    weights, row = np.zeros(len(nearest.data), np.float32), np.zeros(examples.width, np.float32)
    for i in range(len(nearest.indptr) - 1):
        start, size = nearest.indptr[i], nearest.indptr[i + 1] - nearest.indptr[i]
        gram, residuals = np.empty((size, size), np.float32), np.empty(size, np.float32)
        for a in range(size):
            k = nearest.indices[start + a]
            for p in range(examples.indptr[k], examples.indptr[k + 1]):
                row[examples.indices[p]] = examples.data[p]
            for b in range(a):
                other, cosine = nearest.indices[start + b], np.float32(0)
                for p in range(np.uint64(examples.indptr[other]), np.uint64(examples.indptr[other + 1])):
                    cosine += row[np.uint32(examples.indices[p])] * examples.data[p]
                gram[a, b] = gram[b, a] = _likeness(cosine)
            for p in range(examples.indptr[k], examples.indptr[k + 1]):
                row[examples.indices[p]] = 0
            gram[a, a], residuals[a] = 1 + ridge, _likeness(nearest.data[start + a])
        for _ in range(_SWEEPS):
            for a in range(size):
                step = max(residuals[a] / gram[a, a], -weights[start + a])
                weights[start + a] += step
                for b in range(size):
                    residuals[b] -= step * gram[a, b]
    return weights
