"""The usual kinds of term: a profile matched with the items, and links from the user's items or attributes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from featrec.core.sparse import Csr, Floats, Indices, Mask, Offsets, floats
from featrec.scoring.contributions import Contribution, Contributions, Grounds
from featrec.scoring.products import (
    add_dense,
    add_outer,
    add_product,
    sampled_dots,
    sampled_product,
    sampled_walk,
)
from featrec.scoring.reasons import strongest_sources
from featrec.scoring.scorer import ItemIndex, Part, Users, values_at

_LEAST_LIFT = -0.9


@dataclass(slots=True)
class FeatureMatch(Part):
    """direct_j * sum over t of x_jt * profile_it. It is explained feature by feature."""

    profile: Csr
    """users x features"""

    def span(self, start: int, stop: int) -> Part:
        return replace(self, profile=self.profile.span(start, stop))

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        index.add_by_layer(out, lambda items, to: add_product(self.profile, items.postings, to))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        items, local = index.covering(cells)
        return sampled_product(self.profile, items.features, local) * items.direct[local.indices]

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        one = index.take(np.array([item]))
        matches = one.features.data * one.direct[0] * values_at(self.profile, split.features)
        return split._replace(by_feature=split.by_feature + matches)

    def personal(self) -> Indices:
        return self.profile.keep(self.profile.data != 0).rows

    def tastes(self) -> Csr:
        return self.profile


@dataclass(slots=True)
class ItemLinks(Part):
    """sum over k of weights_ik * links_kj. It is one line of an explanation, with the items k as its sources."""

    weights: Csr
    """users x items"""
    links: Csr
    """items x items. Items that came after the fit have no row."""
    kind: str = "neighbours"
    label: str = "(chosen together)"
    phrase: str = ""
    """For a reason of its own, such as "after {}"."""

    def span(self, start: int, stop: int) -> Self:
        return replace(self, weights=self.weights.span(start, stop))

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        add_product(self.weights, self.links, out)

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        return sampled_walk(self.weights, self.links, cells)

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        sources = self._linked()
        walk = self.links.take(sources.indices).scale_rows(sources.data)
        arrives = (walk.indices == item) & (walk.data != 0)
        if not arrives.any():
            return split
        values = walk.data[arrives]
        total = float(values.sum(dtype=np.float64))
        return split.adding(Contribution(self.kind, self.label, total, sources.indices[walk.rows[arrives]], values))

    def personal(self) -> Indices:
        sources, starts = self._linked(), self.links.indptr
        return sources.rows[starts[sources.indices + 1] > starts[sources.indices]]

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds | None:
        if not self.phrase:
            return None
        sources = strongest_sources(self._linked(), self.links, cells, citable)
        phrases = [self.phrase if source >= 0 else "" for source in sources.tolist()]
        return Grounds(self.pair_scores(index, cells), phrases, sources)

    def _linked(self) -> Csr:
        return self.weights.keep((self.weights.indices < self.links.height) & (self.weights.data != 0))


@dataclass(slots=True)
class LinksToNew(Part):
    """`ItemLinks`, where each item brings the links that lead to it. So it may have come after the fit."""

    weights: Csr
    """users x items"""

    def span(self, start: int, stop: int) -> Part:
        return LinksToNew(self.weights.span(start, stop))

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        index.add_by_layer(out, lambda items, to: add_product(self.weights, items.by_source, to))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        items, local = index.covering(cells)
        return sampled_product(self.weights, items.links, local)

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        links = index.take(np.array([item])).links
        links = links.with_data(links.data * values_at(self.weights, links.indices))
        _, sources, values, _ = links.keep(links.data != 0)
        total = float(values.sum(dtype=np.float64))
        return split.adding(Contribution("neighbours", "(much alike)", total, sources, values)) if total else split

    def personal(self) -> Indices:
        return np.empty(0, np.int32)  # Whoever has a known item with features has factors too.


@dataclass(slots=True)
class ItemBias(Part):
    """gains_i * values_j. Items past the last value have none."""

    values: Floats
    gains: Floats
    kind: str
    label: str
    describe: Callable[[Indices], list[str]]
    """What a reason may say of each of some items."""

    def span(self, start: int, stop: int) -> Part:
        return replace(self, gains=self.gains[start:stop])

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        add_outer(self.gains, self.values, out)

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        values = self.values.take(cells.indices, mode="clip") * (cells.indices < len(self.values))
        return values * self.gains[cells.rows]

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        if not (value := self.value_at(index, item)):
            return split
        note = self.describe(np.array([item]))[0] if value > 0 else ""
        return split.adding(Contribution(self.kind, self.label, value, note=note))

    def personal(self) -> Indices:
        return np.empty(0, np.int32)

    def grounds(self, index: ItemIndex, cells: Csr, citable: Csr) -> Grounds:
        return Grounds(self.pair_scores(index, cells), self.describe(cells.indices))


@dataclass(slots=True)
class VectorMatch(Part):
    """profile_i . z_j, where the items keep z among their extras. It is one line of an explanation."""

    profiles: Floats
    extra: str
    label: str

    def span(self, start: int, stop: int) -> Part:
        return replace(self, profiles=self.profiles[start:stop])

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        nothing = np.zeros(len(self.profiles), np.float32)
        index.add_by_layer(out, lambda items, to: add_dense(self.profiles, nothing, items.packed(self.extra), to))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        items, local = index.covering(cells)
        return sampled_dots(local, self.profiles, items.extras[self.extra])

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        value = float(index.take(np.array([item])).extras[self.extra][0] @ self.profiles[0])
        return split.adding(Contribution("vector", self.label, value)) if value else split

    def personal(self) -> Indices:
        return np.flatnonzero(self.profiles.any(axis=1))


@dataclass(slots=True)
class AttributeLifts(Part):
    """gain_ij * log(1 + sum over a of y_ia * lifts_aj), which an explanation shares among the attributes."""

    attributes: Csr
    """users x rows of `lifts`: y"""
    names: Offsets
    """The attribute that each row stands for."""
    lifts: Floats
    items: Offsets
    """The item that each column stands for, ascending."""
    user_gains: Floats
    item_gains: Floats
    """gain_ij is the product of the two, or for a user who `is_new` their own alone."""
    is_new: Mask

    def span(self, start: int, stop: int) -> Part:
        users = slice(start, stop)
        attributes = self.attributes.span(start, stop)
        return replace(self, attributes=attributes, user_gains=self.user_gains[users], is_new=self.is_new[users])

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        for user in self.personal():
            own = self.attributes.span(user, user + 1)
            sums = np.einsum("a,aj->j", own.data, self.lifts[own.indices])
            out[user, self.items] += self._bent(sums, user, slice(None))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        columns = np.searchsorted(self.items, cells.indices).clip(max=len(self.items) - 1)
        own = self.attributes.take(cells.rows)
        sums = own.with_data(own.data * self.lifts[own.indices, columns[own.rows]]).row_sums()
        return floats(self._bent(sums, cells.rows, columns) * (self.items[columns] == cells.indices))

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        own, column = self.attributes, np.flatnonzero(self.items == item)
        shares = own.data * self.lifts[own.indices][:, column].sum(axis=1)
        if not (total := shares.sum(keepdims=True)).any():
            return split
        return _by_attribute(split, self.names[own.indices], floats(shares * self._bent(total, 0, column) / total))

    def personal(self) -> Indices:
        return np.flatnonzero(self.attributes.counts)

    def _bent(self, sums: Floats, users: int | Indices, columns: slice | Indices) -> Floats:
        gains = self.user_gains[users] * np.where(self.is_new[users], np.float32(1), self.item_gains[columns])
        return floats(gains * np.log1p(np.maximum(sums, _LEAST_LIFT)))


@dataclass(slots=True)
class AttributeFactors(Part):
    """sum over the user's attributes a of bias_ia + vector_ia . v_j. It is explained attribute by attribute."""

    attributes: Csr
    """users x attributes. Each entry has a vector and a bias."""
    vectors: Floats
    biases: Floats

    def span(self, start: int, stop: int) -> Part:
        entries = slice(self.attributes.indptr[start], self.attributes.indptr[stop])
        return AttributeFactors(self.attributes.span(start, stop), self.vectors[entries], self.biases[entries])

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        vectors, biases = self._totals()
        index.add_by_layer(out, lambda items, to: items.add_dense(vectors, biases, to))

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        return index.pair_scores(Users(*self._totals()), cells)

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        values = self.vectors @ index.take(np.array([item])).vectors[0] + self.biases
        return _by_attribute(split, self.attributes.indices, values)

    def personal(self) -> Indices:
        return self.attributes.rows[self.vectors.any(axis=1)]

    def _totals(self) -> tuple[Floats, Floats]:
        vectors = np.zeros((self.attributes.height, self.vectors.shape[1]), np.float32)
        np.add.at(vectors, self.attributes.rows, self.vectors)
        return vectors, self.attributes.with_data(self.biases).row_sums()


def _by_attribute(split: Contributions, attributes: Indices, values: Floats) -> Contributions:
    for attribute, value in zip(attributes.tolist(), values.tolist(), strict=True):
        if value:
            split = split.adding(Contribution("attribute", "", value, attribute=attribute))
    return split
