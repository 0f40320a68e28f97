"""Learn the terms' weights on the validation cases, switch off those that earn nothing, and say how well it went."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from featrec.core.cells import locate
from featrec.core.sparse import Csr, Ints, Mask, floats, ints, offsets
from featrec.core.threads import Workers, spans
from featrec.models.base import Head
from featrec.models.fcr.sequence import softmax
from featrec.models.fcr.sequence.model import Horizon, SequenceModel, centred
from featrec.models.fcr.sequence.recent import gate
from featrec.models.fcr.sequence.repeats import Repeats
from featrec.models.fcr.sequence.softmax import Lists, Parameters, Table
from featrec.models.fcr.sequence.term import Query
from featrec.models.fcr.sequence.validation import Cases
from featrec.models.trends import HALF_LIVES, Moment
from featrec.scoring.metrics import PerUser, hits, ndcg
from featrec.scoring.scorer import ItemIndex, Users

_LASTING = "lasting"
_DEFAULT_LASTING, _LEAST_LASTING = Parameters(floats([0.5]), gate()), 0.15
_CANDIDATES = 60, 32
"""In each round. The second meets the items that the first promoted, and looks only at the top, where it matters."""
_FEWEST_HITS = 100
_WORTHWHILE = 4.0
"""The log likelihood that a term must add."""
_AS_GOOD = 0.97
"""Of the best half-life's NDCG, for a shorter one to be preferred as the list of unknown users."""


class Trial:
    """Some cases, with the model as it was fitted before them."""

    def __init__(
        self, lasting: Head, index: ItemIndex, model: SequenceModel, cases: Cases, available: Mask, workers: Workers
    ) -> None:
        self.model, self.cases, self._workers = model, cases, workers
        self._index, self._offsets = index, floats(np.where(available, 0, -np.inf))
        self._moment, self._spans = Moment(cases.at, model.trends), spans(cases.wanted.height, 128)
        self._counts = floats(lasting.items.extras["events"])

        def lasting_taste(span: tuple[int, int]) -> Users:
            fitted = None if cases.fitted is None else cases.fitted[slice(*span)]
            return lasting.users(cases.histories.span(*span), self._index, fitted)

        self._users = workers.map(lasting_taste, self._spans)

    def questions(self, repeats: bool) -> Iterator[tuple[Csr, Csr]]:
        """What is excluded and what is wanted: among unseen items, and among all if people come back."""
        seen, wanted = self.cases.histories.events, self.cases.wanted
        yield seen, wanted.keep(locate(seen, wanted.rows, wanted.indices) < 0)
        if repeats:
            yield Csr.empty(*seen.shape), wanted

    def lists(self, learned: Horizon, excluded: Csr, wanted: Csr, k: int) -> list[Lists]:
        """The top k under the learned weights, of the cases in which it holds a wanted item."""

        def task(span: tuple[int, int], users: Users, query: Query, top: Ints) -> Lists:
            found = hits(top, wanted.span(*span))
            rows = found.sum(axis=1) > 0
            listed = (top >= 0) & rows[:, None]
            cells = Csr(offsets(listed.sum(axis=1)), top[listed], np.ones(listed.sum(), np.float32), excluded.width)
            bases = {term.name: term.basis(query, cells) for term in self.model.later.terms}
            bases[_LASTING] = self._index.pair_scores(users, cells)[None]
            chosen = softmax.weigh_hits(found, wanted.span(*span).counts)[listed]
            return Lists(bases, chosen, cells.counts[rows], query.recent.context[rows])

        return self._each(learned, excluded, k, task)

    def quality(self, learned: Horizon, excluded: Csr, wanted: Csr) -> PerUser:
        top = np.concatenate(self._each(learned, excluded, 10, lambda span, users, query, top: top))
        return ndcg(top, wanted)[wanted.counts > 0]

    def popular(self, excluded: Csr, wanted: Csr) -> NDArray[np.float64]:
        """lists x cases: the quality of the most popular items, at each half-life and then of all time."""
        trends, found = self.model.trends, []
        lists = [] if trends is None else [trends.popular(self._counts, at) for at in range(len(HALF_LIVES))]
        for scores in *lists, self._counts:
            top = ints(np.tile(np.argsort(-scores, kind="stable")[:200], (wanted.height, 1)))
            top = np.take_along_axis(top, np.argsort(hits(top, excluded), axis=1, kind="stable")[:, :10], axis=1)
            found.append(ndcg(top, wanted)[wanted.counts > 0])
        return np.array(found)

    def _each[R](
        self, learned: Horizon, excluded: Csr, k: int, task: Callable[[tuple[int, int], Users, Query, Ints], R]
    ) -> list[R]:
        horizon = _weighted(replace(self.model.later, limits=learned.limits), _table(learned))

        def run(block: tuple[tuple[int, int], Users]) -> R:
            span, users = block
            query = self.model.query(self.cases.histories.span(*span), self._index, self._moment)
            parts = horizon.parts(query, np.ones(len(users.vectors), bool))
            whole = users._replace(parts=(*users.parts, *parts))
            return task(span, users, query, self._index.top_k(whole, k, excluded.span(*span), self._offsets)[0])

        return self._workers.map(run, zip(self._spans, self._users, strict=True))


def learn(model: SequenceModel, trials: list[Trial]) -> tuple[SequenceModel, dict[str, float], tuple[str, ...]]:
    """The model, its validation figures and its lines of the report. It comes in with the default weights."""
    repeats = any(isinstance(term, Repeats) for term in model.later.terms)
    visits, cuts = ([trial for trial in trials if (trial.cases.fitted is None) == kind] for kind in (True, False))
    in_visit, later = _learned(model.in_visit, visits, repeats), _learned(model.later, cuts, repeats)
    if in_visit is None and later is None:
        return model, {}, ("Too few events to validate forward in time, so order and time have default weights.",)
    # Where later days cannot be validated, they get the defaults of the terms that a visit has a use for.
    model = replace(model, in_visit=in_visit or model.in_visit)
    kept = {name: value for name, value in _table(model.later).items() if name in _table(model.in_visit)}
    model = replace(model, later=later or _weighted(model.later, kept))
    return _reported(model, *((model.later, cuts) if later else (model.in_visit, visits)), repeats)


def _learned(model: Horizon, trials: list[Trial], repeats: bool) -> Horizon | None:
    """None if the trials have too few hits."""
    default = {name: p._replace(weights=p.weights * _DEFAULT_LASTING.weights) for name, p in _table(model).items()}
    default = {_LASTING: _DEFAULT_LASTING} | default
    lowest = {_LASTING: _LEAST_LASTING} | {term.name: -50.0 * term.signed for term in model.terms}
    learned, table = model, default
    for k in _CANDIDATES:
        blocks = [b for trial in trials for asked in trial.questions(repeats) for b in trial.lists(learned, *asked, k)]
        if sum(len(block.lengths) for block in blocks) < _FEWEST_HITS:
            return None
        lists = Lists.stack(blocks)
        if learned is model:
            limits = floats([lists.context.mean(axis=0), *np.quantile(lists.context, [0.01, 0.99], axis=0)])
        lists = lists._replace(context=centred(lists.context, limits))
        table = softmax.minimize(lists, {n: table[n] for n in table if n in lists.bases}, default, lowest, 60)
        learned = _weighted(replace(model, limits=limits), _relative(table))

    for name in list(table)[:0:-1]:
        without = softmax.minimize(lists, {n: table[n] for n in table if n != name}, default, lowest, 25)
        if softmax.loss(lists, without)[0] - softmax.loss(lists, table)[0] < _WORTHWHILE:
            table = without
    return _weighted(learned, _relative(table))


def _table(model: Horizon) -> Table:
    return {term.name: Parameters(term.weights, term.gate) for term in model.terms}


def _relative(table: Table) -> Table:
    """Divided by the weight of lasting taste, which leaves that part of the score as it is and every list the same."""
    (scale,), gate = table[_LASTING]
    return {name: Parameters(floats(p.weights / scale), floats(p.gate - gate)) for name, p in table.items()}


def _weighted(model: Horizon, table: Table) -> Horizon:
    """With only the terms in the table."""
    terms = (replace(term, **table[term.name]._asdict()) for term in model.terms if term.name in table)
    return replace(model, terms=tuple(terms))


def _reported(
    model: SequenceModel, horizon: Horizon, judged: list[Trial], repeats: bool
) -> tuple[SequenceModel, dict[str, float], tuple[str, ...]]:
    asked = [(trial, *[*trial.questions(repeats)][-1]) for trial in judged]
    ours = float(np.concatenate([trial.quality(horizon, *question) for trial, *question in asked]).mean())
    popular = np.hstack([trial.popular(*question) for trial, *question in asked]).mean(axis=1)
    if model.trends is not None:
        model = replace(model, trends=replace(model.trends, listed=int((popular >= _AS_GOOD * popular.max()).argmax())))
    what = "later events" if judged[0].cases.fitted is not None else "the next event"
    rival = "the most popular items" if model.trends is None else "recent popularity"
    counting = ", repeats included" if repeats else ""
    used = ", ".join(dict.fromkeys(term.description for term in (*model.in_visit.terms, *model.later.terms)))
    notes = (
        f"Validation NDCG@10 on {what}{counting}: {ours:.4f}, against {popular.max():.4f} for {rival}.",
        f"Order and time add: {used}." if used else "Order and time did not help, so they play no part.",
    )
    return model, {"next_ndcg": ours, "next_popular_ndcg": float(popular.max())}, notes
