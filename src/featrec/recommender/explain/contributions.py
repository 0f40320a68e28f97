"""One score split into its parts, each with the user's own items as evidence."""

from typing import NamedTuple

import numpy as np
import polars as pl

from featrec.core.sparse import Floats, Mask
from featrec.recommender.explain.evidence import Evidence
from featrec.recommender.explain.naming import Naming, exact_names
from featrec.recommender.query.control.steering import Lift
from featrec.recommender.query.predict import clipped
from featrec.recommender.query.tables import table
from featrec.recommender.query.users import Cohort
from featrec.recommender.state.state import Scorer, State

_ROUNDING = 3e-6
"""An item's own part is found by subtraction, which leaves up to this share of its features' where there is none."""


class Line(NamedTuple):
    feature: str
    contribution: float
    kind: str
    evidence: str = ""


def as_table(lines: list[Line]) -> pl.DataFrame:
    return table([pl.Series(name, column) for name, column in zip(Line._fields, zip(*lines, strict=True), strict=True)])


def explain(
    state: State, scorer: Scorer, user: Cohort, item: int, lifts: list[Lift], naming: Naming, clip: bool
) -> pl.DataFrame:
    if user.popular:
        lines = [Line("(popularity)", float(state.popular_scores[item]), "popularity")]
    else:
        lines = _model_lines(state, scorer, user, item, naming)
    for lift in lifts:
        for amount in lift.amounts[lift.items == item][:1].tolist():
            steered = np.array([lift.feature] if lift.feature >= 0 else [], np.int32)
            names = exact_names(state, steered[~np.isin(steered, naming.barred)])
            lines.append(Line(f"({': '.join([lift.kind, *names])})", amount, lift.kind))
    lines.sort(key=lambda line: (line.kind == "baseline", -line.contribution))
    if clip and not user.popular:
        score = scorer.index.pair_scores(user.users, scorer.index.cell(item))
        if excess := float(clipped(state, score)[0] - score[0]):
            lines.append(Line("(clipped to the scale)", excess, "clipping"))
    return as_table(lines)


def _model_lines(state: State, scorer: Scorer, user: Cohort, item: int, naming: Naming) -> list[Line]:
    parts, evidence = scorer.index.explain(user.users, item), Evidence(state, user.histories, item)
    is_aspect = np.isin(parts.features, () if state.grades is None else state.grades.features)
    is_named = evidence.may_name(parts.features, naming)
    features, values = parts.features[is_named & ~is_aspect], parts.by_feature[is_named & ~is_aspect]
    names = exact_names(state, features)
    lines = [
        Line(name, value, "feature", evidence.of_feature(feature, value))
        for name, feature, value in zip(names, features.tolist(), values.tolist(), strict=True)
    ]
    is_aspect &= is_named
    if not is_named.all():
        total = float(parts.by_feature[~is_named].sum(dtype=np.float64))
        lines.append(Line("(other features)", total, "unnamed", "tags that few users gave, or barred features"))
    if is_aspect.any():
        lines += _aspect_lines(state, scorer, item, is_aspect, parts.by_feature[is_aspect])
    if abs(parts.itself) > _ROUNDING * np.abs(parts.by_feature).sum():
        nearest = evidence.of_vector(scorer, item) if parts.itself > 0 else ""
        lines.append(Line("(the item itself)", parts.itself, "itself", nearest))
    for term in parts.others:
        sources = term.note or evidence.of_links(term.sources, term.by_source, term.value)
        label = term.label or state.user_table.vocabulary.names.take(np.array([term.attribute]))[0]
        lines.append(Line(label, term.value, term.kind, sources))
    return [*lines, Line("(baseline)", parts.baseline, "baseline")]


def _aspect_lines(state: State, scorer: Scorer, item: int, is_aspect: Mask, values: Floats) -> list[Line]:
    """A line for each grade. The ranking head knows only how often aspects were rated, which is no merit of any one."""
    grades, x = state.grades, scorer.index.take(np.array([item])).features.keep(is_aspect)
    if grades is None or scorer is not state.rating:
        return [Line("(how often its aspects were rated)", float(values.sum(dtype=np.float64)), "reviews")]
    at = np.searchsorted(grades.features, x.indices)
    levels = zip(grades.typical[at] + x.data / grades.units[at], grades.typical[at], strict=True)
    evidence = [f"estimated at {level:.1f}, against {typical:.1f} for the typical item" for level, typical in levels]
    names = state.vocabulary.names.take(x.indices)
    return [Line(name, value, "aspect", why) for name, value, why in zip(names, values.tolist(), evidence, strict=True)]
