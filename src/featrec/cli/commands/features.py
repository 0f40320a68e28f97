"""`features`: which features stand for their items best."""

from pathlib import Path
from typing import Annotated

from typer import Option
lazy import polars as pl

from featrec.cli.options import ModelFile, Output
from featrec.cli.output import check_output, emit
from featrec.errors import InputError
lazy import featrec
lazy from featrec.data.io.files import atomic_write


def features(
    model: ModelFile,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="How many to list from each end.")] = 10,
    everything: Annotated[bool, Option("--all", help="List every feature.")] = False,
    cloud: Annotated[Path | None, Option(metavar="FILE", help="Also draw the best as a word cloud (.png).")] = None,
    output: Output = None,
) -> None:
    """List the most and the least representative features."""

    check_output(output, model)
    check_output(cloud, model)
    if cloud is not None and cloud.suffix.lower() != ".png":
        raise InputError(f"cannot write {cloud}: the word cloud is a PNG image; end its name in .png")
    table = featrec.load(model).features()
    if cloud is not None:
        from featrec.evaluation.plots import word_cloud

        picture = word_cloud(table)
        with atomic_write(cloud) as file:
            file.write(picture)
    rank = pl.col("rank")
    ranked = table.with_row_index("rank", offset=1)
    emit(ranked if everything else ranked.filter((rank <= k) | (rank > len(table) - k)), output)
