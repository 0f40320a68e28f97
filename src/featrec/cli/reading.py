"""The options of `Dataset`, for every command that reads one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from featrec.progress import Progress

if TYPE_CHECKING:
    from featrec.data import Dataset


@dataclass(frozen=True)
class DataOptions:
    events: Annotated[Path, Argument(metavar="EVENTS", help="Who chose what: user,item[,rating][,timestamp].")]
    features: Annotated[
        list[Path] | None, Option(metavar="FILE", help="What items are: item,feature, or a column for each field.")
    ] = None
    tags: Annotated[Path | None, Option(metavar="FILE", help="Users' own tags: user,item,tag[,rating].")] = None

    @property
    def paths(self) -> list[Path | None]:
        return [self.events, *(self.features or ()), self.tags]

    def read(self, progress: Progress) -> "Dataset":
        from featrec.data import Dataset

        return Dataset(self.events, self.features, self.tags, progress=progress)
