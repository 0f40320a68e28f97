"""An item that does not exist, as a caller describes it: by features, or in free text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from featrec.core.patched import Layer, Patched
from featrec.core.sparse import Csr, Floats, Ints, floats, ints, offsets
from featrec.data.encoders.text import count_words
from featrec.data.entities import embedding
from featrec.models.base import Head
from featrec.recommender.state.state import State
from featrec.scoring.items import Items

_WORDS = 0.3
"""What all the words of a description add to an item that has them: about the cosine of a fair match."""


class Description(NamedTuple):
    features: Ints
    """Ascending."""
    vectors: dict[str, Floats]
    """One row each."""

    @classmethod
    def of_all(cls, parts: Sequence[Description]) -> Description:
        names = {name for part in parts for name in part.vectors}
        vectors = {name: floats(np.mean([p.vectors[name] for p in parts if p.vectors], axis=0)) for name in names}
        return cls(ints(np.unique(np.concatenate([part.features for part in parts]))), vectors)

    @classmethod
    def of_text(cls, state: State, text: str) -> Description:
        """Its embedding, and the features that its words are values of. The model must have been fitted to embed."""
        model, vocabulary = state.schema.options.embed, state.vocabulary
        assert model is not None
        words = set(count_words(pl.Series([text]))["value"]) - ENGLISH_STOP_WORDS
        names = [*words, *(f"{field}={word}" for field in vocabulary.field_names for word in words)]
        rows = np.unique(vocabulary.names.find(names))
        return cls(rows[rows >= 0], {embedding.block_name(model): embedding.encode(model, [text])})

    def closeness(self, state: State) -> Floats:
        """For each item: the cosine of their vectors about the mean, plus a part for the words that it has, by IDF."""
        ((name, vector),) = self.vectors.items()
        rows, (centre, lengths) = state.item_table.vectors[name].rows, state.derived(_centring)[name]
        query = (vector[0] - centre) / lengths(vector)[0]
        layers = (Layer(x.rows, (x.block @ query - centre @ query) / x.derived(lengths)) for x in rows.layers)
        closeness = floats(Patched(tuple(layers), floats([0])).compacted(np.arange(len(state.items))).base)
        words = self.features[self.features < state.n_fitted_features]
        shares = state.rarity[words] / (state.rarity[words].sum() + 1e-30)
        for at, share in enumerate(shares.tolist()):
            closeness[state.features.rows_with(words[at : at + 1])] += _WORDS * share
        return closeness

    def matrix(self, state: State) -> Csr:
        ones = np.ones(len(self.features), np.float32)
        return Csr(offsets([len(ones)]), self.features, ones, len(state.vocabulary))

    def placed(self, state: State, head: Head) -> Items:
        return head.place(state.fitted_columns(self.matrix(state)), self.vectors)


def directions(state: State, vectors: dict[str, Floats], height: int) -> Floats:
    """Items' vectors side by side, each less its mean and of unit length, over the root of their number.

    So a dot product is the mean cosine. A missing vector stays zero.
    """
    parts, centring = [np.zeros((height, 0), np.float32)], state.derived(_centring)
    for name, (centre, lengths) in centring.items():
        given = vectors.get(name, np.zeros((height, len(centre)), np.float32))
        parts.append((given - centre) / (lengths(given)[:, None] * len(centring) ** 0.5))
    return floats(np.hstack(parts))


def _centring(state: State) -> dict[str, tuple[Floats, Callable[[Floats], Floats]]]:
    """For each block, the mean of the fitted vectors, and what gives vectors' distances from it."""
    fitted = {name: block.base[: len(state.warm)] for name, block in state.item_table.vectors.items()}
    # Among a handful of items the mean is mostly those items, so it is shrunk.
    centres = {name: floats(m.sum(0, float) / (m.any(1).sum() + 1)) for name, m in fitted.items()}
    return {name: (mean, partial(_distances, mean)) for name, mean in centres.items()}


def _distances(centre: Floats, vectors: Floats) -> Floats:
    """Infinite for a missing vector, so that it has no direction."""
    return floats(np.where(vectors.any(axis=1), np.linalg.norm(vectors - centre, axis=1) + 1e-30, np.inf))
