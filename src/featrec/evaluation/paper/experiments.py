"""The paper's experiments on one data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from featrec.core.progress import Progress
from featrec.data import Dataset, public
from featrec.evaluation.comparison import compare
from featrec.evaluation.paper.published import DROPPED_SHARES, STUDIES, Counts, Study
from featrec.evaluation.results import Evaluation
from featrec.evaluation.scoring import Scoring
from featrec.evaluation.splits import Split
from featrec.recommender import fit

_SAME_SIZE = 0.01


@dataclass(frozen=True)
class Subject:
    """The data on which one of the paper's studies is repeated."""

    study: Study
    source: str
    data: Dataset
    counts: Counts

    @property
    def is_original(self) -> bool:
        """An excerpt or another release has the original's name, but not its size."""
        return abs(self.counts.item_ratings / self.study.counts.item_ratings - 1) < _SAME_SIZE

    @property
    def title(self) -> str:
        return self.study.title if self.is_original else f"{self.study.title} (stand-in: {self.source})"


@dataclass(frozen=True)
class Outcome:
    subject: Subject
    evaluation: Evaluation
    selection: dict[float, float]
    """The RMSE of fcr-r by the share of features dropped."""
    features: pl.DataFrame | None


def find_subject(name: str, folder: Path | None, progress: Progress) -> Subject | None:
    """The original if it is whole, else the stand-in, else what there is. Without a folder, download what can be."""
    study, subject = STUDIES[name], None
    for source in filter(None, (name, study.stand_in)):
        path = public.find(source, folder or public.cache_folder())
        if path is None and folder is None and public.DATA_SETS[source].url:
            path = public.fetch(source, progress=progress)
        if path is not None:
            data = public.load(source, path, progress=progress)
            subject = Subject(study, source, data, counts_of(data))
            if subject.is_original:
                break
    return subject


def counts_of(data: Dataset) -> Counts:
    interactions = data.interactions
    histories, features = interactions.histories, interactions.features
    return Counts(
        users=interactions.n_users,
        items=interactions.n_items,
        features=int((features.column_counts() > 0).sum()),
        item_ratings=len(histories.events.indices),
        feature_ratings=int(histories.feature_ratings(features).counts.data.sum(dtype=float)),
    )


def run(subject: Subject, models: Sequence[str], split: Split, threads: int | None, progress: Progress) -> Outcome:
    data, study = subject.data, subject.study

    def report(stage: str, done: int, total: int) -> None:
        progress(f"{study.title}: {stage}", done, total)

    scoring = Scoring.of(data.events, ["rmse", "mae", "ndcg", "recall"], threads=threads)
    evaluation = compare(data, {name: (name, {}) for name in models}, split, scoring, report)
    selection, features = {}, None
    if study.selection_curve and "fcr-r" in models:
        variants = {f"fcr-r drop={share}": ("fcr-r", {"drop": share}) for share in DROPPED_SHARES}
        table = compare(data, variants, split, Scoring.of(data.events, ["rmse"], threads=threads), report).table
        means = dict(table.filter(metric="rmse").select("model", "mean").iter_rows())
        selection = {share: means[label] for share, label in zip(DROPPED_SHARES, variants, strict=True)}
    if study.word_cloud and "fcr-r" in models:
        features = fit(data, "fcr-r", seed=split.seed, threads=threads).features()
    return Outcome(subject, evaluation, selection, features)
