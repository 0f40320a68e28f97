"""The kernel against `Catalogue.explain`, on random parts of both signs."""

import numpy as np
import pytest

from featrec.ranking.form import Catalogue, Items, Users
from featrec.ranking.reasons import find_reasons
from featrec.sparse import Csr, floats


def sparse(dense):
    return Csr.from_entries(*dense.nonzero(), dense[dense != 0], dense.shape)


@pytest.mark.parametrize("with_neighbours", [False, True])
def test_reasons_are_the_largest_positive_contributions(with_neighbours):
    rng = np.random.default_rng(0)

    def some(shape, share):
        return rng.normal(size=shape) * (rng.random(shape) < share)

    vectors, x = floats(rng.normal(size=(9, 4))), np.abs(some((14, 9), 0.4))
    items = Items.build(sparse(x), vectors, floats(rng.normal(size=(14, 4))), rng.random(14), rng.random(14))
    neighbours = sparse(some((12, 12), 0.3)) if with_neighbours else None
    catalogue = Catalogue(vectors, items.take(np.arange(12)), neighbours).patched(
        np.arange(12, 14), items.take(np.arange(12, 14))
    )
    history = sparse(np.abs(some((6, 14), 0.4)))
    liked = history.keep(rng.random(len(history.data)) < 0.7)
    users = Users(floats(rng.normal(size=(6, 4))), floats(np.zeros(6)), sparse(some((6, 9), 0.3)), history)
    cells = sparse(np.ones((6, 14)))

    reasons = find_reasons(catalogue, users, cells, liked)
    for user, item, features, witness in zip(cells.rows, cells.indices, *reasons, strict=True):
        parts, allowed = catalogue.explain(users.span(user, user + 1), item), liked.span(user, user + 1).indices
        best = [at for at in np.argsort(-parts.by_feature)[:2] if parts.by_feature[at] > 0]
        best = [at for at in best if parts.by_feature[at] >= parts.by_feature[best[0]] / 4]
        assert features[features >= 0].tolist() == parts.features[best].tolist()

        links = {
            k: link for k, link in zip(parts.neighbours, parts.by_neighbour, strict=True) if link > 0 and k in allowed
        }
        unit = items.vectors / np.linalg.norm(items.vectors, axis=1, keepdims=True)
        shared = x[:, parts.features] @ np.maximum(parts.by_feature, 0) + max(parts.itself, 0) * unit @ unit[item]
        choices = links or {k: shared[k] for k in allowed if shared[k] > 0 and k != item}
        assert witness == max(choices, key=choices.get, default=-1)
