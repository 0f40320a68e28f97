"""Items like a given one. That may be no more than a list of features."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from featrec.core.patched import Patched
from featrec.core.sparse import Csr, Floats, Ints, floats, ints, offsets
from featrec.errors import InputError
from featrec.models.tfidf import weigh
from featrec.recommender.query.control.select import best_items, page
from featrec.recommender.query.descriptions import Description, directions
from featrec.recommender.request import Request
from featrec.recommender.state.state import State
from featrec.scoring.items import Items
from featrec.scoring.parts import FeatureMatch, ItemLinks
from featrec.scoring.scorer import ItemIndex, Users

_SHORTLIST = 200
_LONGEST_SERIES = 20
"""Titles that run to more instalments than this, as "Item 57" does, are a pattern of naming, and no series."""
_INSTALMENT = re.compile(r"(: | - | \(|,? (part|vol\.?|volume|book|chapter|season) |,? (\d+|[ivx]{1,4})($|[: ])).*")


@dataclass(frozen=True)
class Subject:
    """The item asked about: its row, or -1 if it does not exist, what describes it, and its side of the score."""

    row: int
    features: Csr
    vectors: dict[str, Floats]
    item: Items

    @classmethod
    def existing(cls, state: State, row: int) -> Subject:
        rows = np.array([row])
        return cls(row, state.features.take(rows), state.vectors(rows), state.ranking.index.take(rows))

    @classmethod
    def described(cls, state: State, parts: list[Description]) -> Subject:
        if not parts:
            raise InputError("name an item, or describe one with features")
        whole = Description.of_all(parts)
        return cls(-1, whole.matrix(state), whole.vectors, whole.placed(state, state.ranking.head))


@dataclass(frozen=True)
class _Space:
    """Items placed so that their additive score for one another is their likeness."""

    idf: Floats
    tastes: Floats
    typical_length: float

    def place(self, features: Csr, vectors: Floats, given: Floats) -> Items:
        """A short vector was learned from little, so it is not stretched all the way to unit length.

        `given` holds the `directions` of the catalogue's own vectors.
        """
        idf = np.pad(self.idf, (0, max(features.width - len(self.idf), 0)), constant_values=self.idf.max(initial=1))
        vectors = vectors * self.tastes
        lengths = np.hypot(np.linalg.norm(vectors, axis=1), self.typical_length) + 1e-30
        ones = np.ones(features.height, np.float32)
        return Items(weigh(features, idf), floats(np.hstack([vectors / lengths[:, None], given])), ones, ones)


def _fitted_space(state: State) -> tuple[_Space, Items]:
    head, tastes = state.ranking.head, state.ranking.taste_dimensions
    lengths = np.linalg.norm(head.items.vectors[state.warm] * tastes, axis=1)
    space = _Space(state.rarity, tastes, float(np.median(lengths)) / 2)
    size, blocks = len(state.warm), state.item_table.vectors
    given = directions(state, {name: block.base[:size] for name, block in blocks.items()}, size)
    return space, space.place(state.features.base.span(0, size), head.items.vectors, given)


def similar(state: State, subject: Subject, request: Request) -> pl.DataFrame:
    """likeness = the mean of what the subject has of four signs: the cosine of TF-IDF features, that of learned
    vectors, that of the catalogue's vectors, and its link to the item as a share of its strongest.

    A sequel is often too new for its audience to tell. Among the closest items, one of the same series has its
    distance, 1 - likeness, cubed: so a mere namesake gains little.
    """
    (space, fitted), scored = state.derived(_fitted_space), state.ranking.index
    index = ItemIndex(scored.feature_vectors, Patched.of(fitted))
    for rows, patch in reversed(scored.items.patches):
        given = directions(state, state.vectors(rows), len(rows))
        index = index.patched(rows, space.place(state.features.take(rows), patch.vectors, given))

    given = directions(state, subject.vectors, 1)
    query, rows = (
        space.place(subject.features, subject.item.vectors, given),
        ints([subject.row] if subject.row >= 0 else []),
    )
    itself = Csr(offsets([len(rows)]), rows, np.ones(len(rows), np.float32), len(index))
    links = state.ranking.head.neighbours or Csr.empty(0, 0)
    strongest = float(links.take(rows[rows < links.height]).data.max(initial=0))
    signs = len(query.features.data), query.vectors[:, : len(space.tastes)].any(), given.any(), strongest > 0
    share = 1 / max(sum(map(bool, signs)), 1)
    linked = [ItemLinks(itself.scale_rows([share / strongest]), links)] if strongest > 0 else []
    asker = Users(
        floats(query.vectors * share), floats([0]), (*linked, FeatureMatch(query.features.scale_rows([share])))
    )
    title = state.titles.take(rows).item() if state.titles is not None and len(rows) else None

    def fetch(k: int, allowed: Floats | None) -> tuple[Ints, Floats]:
        items, scores = best_items(state, index, asker, max(k, _SHORTLIST) if title else k, itself, allowed)
        alike = (items >= 0) & (scores > 0)
        items, scores = items[alike], scores[alike]
        if title:
            sequels = _same_series(title, state.labels(items[:_SHORTLIST]))
            scores[sequels] = 1 - (1 - scores[sequels]) ** 3
        order = np.argsort(-scores, kind="stable")[:k]
        return items[order], scores[order]

    return page(state, fetch, request)


def _same_series(title: str, others: list[str]) -> list[int]:
    """Which of the others differ from a title only by a number or a subtitle, as "Deadpool 2" from "Deadpool"."""
    series = _INSTALMENT.sub("", title.lower())
    found = [
        at
        for at, other in enumerate(map(str.lower, others))
        if other.startswith(series) and _INSTALMENT.sub("", other) == series
    ]
    numbers = re.findall(r" (\d+)$", "\n".join([title, *(others[at] for at in found)]), re.MULTILINE)
    return found if max([len(found), *map(int, numbers)]) <= min(_LONGEST_SERIES, len(others) / 2) else []
