"""Each model's own training code, given `SparkRows` in place of local ones."""

from typing import Any

import numpy as np

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats
from featrec.models import fcr
from featrec.models.base import Head, Model, Run
from featrec.models.fcr.event_weights import Sums
from featrec.models.published import fcr_r
from featrec.models.published.collaborative import by_als
from featrec.models.published.common import equal_ratings
from featrec.models.published.fcr_u import Attentive
from featrec.models.published.feature_centric import Averaging, Tastes
from featrec.solvers.explicit_als import Cells
from featrec.spark.dataset import SparkDataset

MODELS = ("fcr", "fcr-a", "fcr-u", "fcr-r")


def train(name: str, data: SparkDataset, settings: Any, run: Run) -> Model:
    return fcr.train(data, settings, run) if name == "fcr" else _published(name, data, settings, run)


def _published(name: str, data: SparkDataset, settings: Any, run: Run) -> Model:
    def squares(histories: Histories) -> Sums:
        ratings = histories.rating_matrix().data.astype(np.float64)
        return np.array([ratings @ ratings, len(ratings)])

    settings = settings.completed(float(np.sqrt(np.divide(*data.total(squares)))) or 1.0)
    users, tastes = _tastes(data, settings, run)
    head: Head
    if name == "fcr-r":
        by_user = data.rows(Histories.rating_matrix)
        head = fcr_r.regress(by_user, by_user.transpose(data.layout), data.features, users, tastes, settings, run)
    else:
        head = (Attentive if name == "fcr-u" else Averaging).of(data.features, users, tastes)
    warnings = () if data.scale is not None and data.scale[0] < data.scale[1] else equal_ratings(name)
    return Model(name=name, settings=settings.stored(), rating=head, warnings=warnings)


def _tastes(data: SparkDataset, settings: Any, run: Run) -> tuple[Floats, Tastes]:
    features = data.cluster.share(data.features)

    def totals(histories: Histories) -> Csr:
        bags = histories.feature_ratings(features.value)
        return bags.counts.with_data(bags.counts.data * bags.means)

    weights, sums = data.rows(lambda histories: histories.feature_ratings(features.value).counts), data.rows(totals)
    by_feature = weights.transpose(data.layout)
    cells = Cells(weights, sums), Cells(by_feature, sums.transpose(data.layout, by_feature.counts))
    sizes = np.concatenate(by_feature.apply(_row_sums))
    return Tastes.of(lambda: by_als(*cells, settings, run), weights.counts > 0, sizes, settings)


def _row_sums(block: Csr) -> Floats:
    return block.row_sums()
