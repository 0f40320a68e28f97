"""Pictures, as PNG bytes. This is the only module that needs the `plot` extra.

Figures are drawn without pyplot, so the caller's own plots and backend are left alone.
"""

from collections.abc import Mapping
from io import BytesIO

import polars as pl
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from wordcloud import WordCloud

from featrec.errors import InputError

_BLUE, _GREY, _INK = "#3b6fb6", "#b4bcc8", "#1c2330"
_CLOUD_COLOURS = ("#1f3f77", "#3b6fb6", "#1d7874", "#a8431f")
_CLOUD_WORDS = 60
_LONGEST_WORD = 40


def metric_bars(folds: pl.DataFrame, baselines: tuple[str, ...]) -> bytes:
    """A panel for each metric: a bar for each model's mean, and a dot for each fold. Takes `Evaluation.folds`."""
    panels = folds.partition_by("metric")
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure((3.2 * columns, rows * (0.8 + 0.28 * folds["model"].n_unique())), layout="constrained")
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        models = panel.partition_by("model")
        names = [model["model"][0] for model in models]
        for height, (name, model) in enumerate(zip(names, models, strict=True)):
            values = model["value"].to_numpy()
            axes.barh(height, values.mean(), color=_GREY if name in baselines else _BLUE, height=0.7)
            axes.plot(values, [height] * len(values), ".", color=_INK, markersize=4, clip_on=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.invert_yaxis()
        axes.set_title(panel["metric"][0], loc="left", fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
    return _png(figure)


def selection_curve(title: str, errors: Mapping[float, float]) -> bytes:
    """RMSE against the share of features dropped, with the shares evenly spaced as in the paper."""
    figure = Figure((4.4, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="features dropped", ylabel="RMSE of fcr-r")
    axes.plot([f"{share:.0%}" for share in errors], list(errors.values()), "o-", color=_BLUE)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=10)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    return _png(figure)


def word_cloud(features: pl.DataFrame) -> bytes:
    """The most representative features, sized by importance. Takes `Recommender.features()`."""
    best = features.filter(pl.col("importance") > 0).head(_CLOUD_WORDS)
    sizes: dict[str, float] = {}
    for name, importance in best.select("feature", "importance").iter_rows():
        sizes.setdefault(" ".join(name.split())[:_LONGEST_WORD], importance)
    if not sizes:
        raise InputError("no feature has any weight in this model, so there is no cloud to draw; try fcr or fcr-r")
    cloud = WordCloud(
        font_path=findfont("DejaVu Sans"),
        width=800,
        height=360,
        background_color="white",
        max_font_size=70,
        relative_scaling=0.8,
        random_state=0,
        color_func=lambda word, random_state, **layout: random_state.choice(_CLOUD_COLOURS),
    )
    buffer = BytesIO()
    cloud.generate_from_frequencies(sizes).to_image().quantize(64).save(buffer, "png", optimize=True)
    return buffer.getvalue()


def _png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return buffer.getvalue()
