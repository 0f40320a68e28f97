"""Repeat the paper's evaluation: Tables 1 to 3 and Figures 2 and 3."""

from collections.abc import Sequence
from pathlib import Path

from featrec.core.progress import Progress, silent
from featrec.data import public
from featrec.data.io.files import atomic_write
from featrec.errors import InputError
from featrec.evaluation import document
from featrec.evaluation.paper import experiments, published, tables
from featrec.evaluation.splits import Split
from featrec.models import settings_for

_TITLE = "Are Features Equally Representative? A reproduction"


def reproduce(
    output: Path,
    folder: Path | None = None,
    *,
    studies: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    folds: int = published.FOLDS,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> str:
    """Write report.md, report.html and the figures into `output`, anew after each data set; return the Markdown.

    `folder` holds the data sets' folders or zips; without it they are downloaded. Fewer `folds` are the first of
    the same ten, so each still trains on nine tenths.
    """
    names, models = list(dict.fromkeys(studies or published.STUDIES)), models or (*published.MODELS, "fcr")
    if unknown := [name for name in names if name not in published.STUDIES]:
        raise InputError(f"the paper has no data set {unknown[0]!r}; choose from {', '.join(published.STUDIES)}")
    if not 1 <= folds <= published.FOLDS:
        raise InputError(f"folds must be from 1 to {published.FOLDS}, not {folds}")
    for model in models:
        settings_for(model, {})
    split = Split.of("k-fold" if folds > 1 else "holdout", folds, 1 / published.FOLDS, seed=seed)

    subjects = {name: experiments.find_subject(name, folder, progress) for name in names}
    missing = [name for name, subject in subjects.items() if subject is None]
    if missing == names:
        expected = ", ".join(public.DATA_SETS[name].folder for name in names)
        raise InputError(f"{folder or public.cache_folder()} holds none of {expected}; give the folder that does")
    left_out = [f"Not found, so left out: {', '.join(missing)}."] if missing else []

    output.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for subject in filter(None, subjects.values()):
        outcomes.append(experiments.run(subject, models, split, threads, progress))
        text = _write(output, [*left_out, *tables.blocks(outcomes)])
    return text


def _write(output: Path, blocks: Sequence[document.Block]) -> str:
    text = document.markdown(_TITLE, blocks)
    files = {block.file: block.png for block in blocks if isinstance(block, document.Picture)}
    files |= {"report.html": document.html(_TITLE, blocks).encode(), "report.md": text.encode()}
    for name, content in files.items():
        with atomic_write(output / name) as file:
            file.write(content)
    return text
