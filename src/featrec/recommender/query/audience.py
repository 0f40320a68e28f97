"""The users who would most want an item, real or only described."""

import numpy as np
import polars as pl

from featrec.core.patched import Patched
from featrec.core.sparse import Csr, Floats, Indices, floats, offsets
from featrec.core.threads import Workers, spans
from featrec.recommender.explain.naming import Naming
from featrec.recommender.explain.reasons import write_reasons
from featrec.recommender.query.similar import Subject
from featrec.recommender.query.tables import ranked, table
from featrec.recommender.query.users import Cohort, cohorts
from featrec.recommender.state.state import State
from featrec.scoring.scorer import ItemIndex

_SAMPLE = 128
_TASK_USERS = 2048


def audience(state: State, subject: Subject, k: int, naming: Naming | None, threads: int | None) -> pl.DataFrame:
    """Raw scores grow with a user's activity and an item's fame, so both are taken out:

    score = (e - the mean of e over all users) / sqrt(v + d) * n / (n + 1), where e = s - m. Here m and v are the mean
    and variance of the user's scores for a fixed sample of items, and d is the mean of (s_j - m)^2 over their own n
    items. So 0 is the average user, and at 1 the item stands out for them as far as their own items do.
    """
    index, target = state.ranking.index, subject.row
    if target < 0:
        target = len(index)
        index = index.patched(np.array([target]), subject.item)
    sample = np.unique(np.linspace(0, len(index.fitted) - 1, _SAMPLE).astype(np.int64))
    reference = ItemIndex(index.feature_vectors, Patched.of(index.fitted.take(sample)))
    excess, scales, scores = np.zeros((3, len(state.users)), np.float32)

    def task(span: tuple[int, int]) -> None:
        for cohort in cohorts(state, state.ranking, np.arange(*span), None):
            rows, events = cohort.places + span[0], cohort.histories.events
            if cohort.popular:
                scores[rows] = -np.inf
            else:
                excess[rows], scales[rows] = _keenness(index, reference, cohort, target)
                scores[rows[events.rows[events.indices == target]]] = scores[rows[events.counts == 0]] = -np.inf

    with Workers.start(threads) as workers:
        workers.map(task, spans(len(scores), _TASK_USERS))
    usual = float(excess.sum(dtype=np.float64) / (np.count_nonzero(scales) or 1))
    scores += (excess - usual) * scales
    rows = state.users.best(scores, k)
    reasons = [pl.Series("reason", _reasons(state, index, rows, target, naming), pl.String)] if naming else []
    return table([state.users.take(rows), *ranked(scores[rows]), *reasons])


def _keenness(index: ItemIndex, reference: ItemIndex, cohort: Cohort, target: int) -> tuple[Floats, Floats]:
    """Each user's e, and what it is multiplied by."""
    events, users = cohort.histories.events, cohort.users
    # The sample is numbered afresh, so only terms that go by features can score it.
    usual = reference.scores(users._replace(parts=tuple(part for part in users.parts if part.tastes() is not None)))
    mean, counts = usual.mean(axis=1), events.counts
    # Each user's own items and then the target, since a pass over the user's links costs the same for one as for all.
    columns, indptr = np.insert(events.indices, events.indptr[1:], target), offsets(counts + 1)
    scores = index.pair_scores(users, Csr(indptr, columns, np.empty(len(columns), np.float32), len(index)))
    own = np.delete(scores, indptr[1:] - 1) - np.repeat(mean, counts)
    variance = usual.var(axis=1) + events.with_data(own**2).row_sums() / np.maximum(counts, 1)
    spread = np.sqrt(variance) + 1e-5 * np.abs(mean) + 1e-30
    return (scores[indptr[1:] - 1] - mean) * (counts > 0), floats(counts / (counts + 1) / spread)


def _reasons(state: State, index: ItemIndex, rows: Indices, target: int, naming: Naming) -> list[str]:
    """Why the item suits each of these users."""
    found: dict[int, str] = {}
    for cohort in cohorts(state, state.ranking, rows, None) if len(rows) else ():
        height = len(cohort.places)
        cells = Csr(np.arange(height + 1), np.full(height, target, np.int32), floats(np.zeros(height)), len(index))
        scores = cells.with_data(index.pair_scores(cohort.users, cells))
        found.update(zip(cohort.places.tolist(), write_reasons(state, cohort, scores, naming, (), index), strict=True))
    return [found[place] for place in range(len(rows))]
