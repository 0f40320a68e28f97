"""The options of `File` and `Dataset`, for every command that reads users' files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import featrec
from featrec.cli.options import Words
from featrec.cli.parsing import assignments, number
from featrec.core.progress import Progress
from featrec.errors import InputError

_COLUMNS = "A column's role, as in user=buyer, aspects=food,service or rating= for none."
_DATABASE = "Where to run the queries given as .sql files, as in sqlite:///shop.db or postgresql://user@host/shop."


@dataclass(frozen=True)
class FileOptions:
    """Each value holds for all of a command's files, or for one if it starts with that file's name and a colon."""

    columns: Annotated[Words, Option(metavar="[FILE:]ROLE=COLUMN...", help=_COLUMNS)] = None
    separator: Annotated[Words, Option(metavar="[FILE:]TEXT", help="What is between cells; \\t for a tab.")] = None
    encoding: Annotated[Words, Option(metavar="[FILE:]NAME", help="Such as utf-8 or cp1252.")] = None
    quote: Annotated[Words, Option(metavar="[FILE:]CHAR", help="The quote character, or none.")] = None
    decimal: Annotated[Words, Option(metavar="[FILE:]CHAR", help="The decimal mark: a point or a comma.")] = None
    header: Annotated[Words, Option(metavar="[FILE:]true|false", help="Whether the first row holds names.")] = None
    skip: Annotated[Words, Option(metavar="[FILE:]N", help="Lines above the table.")] = None
    sheet: Annotated[Words, Option(metavar="[FILE:]NAME", help="The sheet of a workbook.")] = None
    database: Annotated[str | None, Option(metavar="URL", envvar="FEATREC_DATABASE", help=_DATABASE)] = field(
        default=None, repr=False
    )

    def files(self, paths: Sequence[Path | None]) -> dict[Path | None, Any]:
        """The `File` or `Query` of each of a command's paths, and None for None."""
        given = [path for path in paths if path is not None]
        return {None: None} | {path: self._file(path, given) for path in given}

    def _file(self, path: Path, paths: list[Path]) -> featrec.File | featrec.Query:
        stated: dict[str, Any] = {}
        for name, words in vars(self).items():
            if name != "database" and (values := [*_for_all(words, paths), *_for_one(words, path)]):
                stated[name] = _roles(values) if name == "columns" else _value(name, values[-1])
        if path.suffix.lower() != ".sql":
            return featrec.File(path, **stated)
        if self.database is None:
            raise InputError(f"{path} is a query; name its database with --database URL or FEATREC_DATABASE")
        return featrec.Query(_sql_in(path), self.database, columns=stated.get("columns"))


@dataclass(frozen=True)
class DataOptions:
    events: Annotated[list[Path], Argument(metavar="EVENTS...", help="Who chose what: user,item[,rating][,timestamp].")]
    features: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="What items are: item,feature, or a column for each field.")
    ] = None
    tags: Annotated[list[Path] | None, Option(metavar="FILE...", help="Users' own tags: user,item,tag[,rating].")] = (
        None
    )
    user_features: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Who users are: user,feature, or a column for each field.")
    ] = None
    embed: Annotated[
        str | None,
        Option(metavar="MODEL", help="Embed titles and texts with this model: a name on the hub, or a folder."),
    ] = None
    names: Annotated[
        Words, Option(metavar="[COLUMN=]FILE...", help="Lookups from id to name, as in tag=tags.dat item=artists.dat.")
    ] = None
    event_weights: Annotated[Words, Option(metavar="EVENT=X...", help="As in view=1 purchase=5.")] = None
    half_life: Annotated[float | None, Option(metavar="DAYS", help="An event's weight halves in this time.")] = None
    not_rated: Annotated[str | None, Option(metavar="TEXT", help="What stands for no rating, such as 0.")] = None
    day_first: Annotated[bool | None, Option(help="Whether 01/02/2024 is in February.")] = None
    missing_ids: Annotated[
        Words, Option(metavar="user|item=ID...", help="Ids that stand for none, as in user=0,guest; user= for no such.")
    ] = None
    reading: FileOptions = field(default_factory=FileOptions)

    @property
    def paths(self) -> list[Path]:
        tables = *self.events, *(self.features or ()), *(self.tags or ()), *(self.user_features or ())
        return [*tables, *(path for _, path in self._lookups())]

    def read(self, progress: Progress) -> featrec.Dataset:
        return featrec.Dataset(**self.keywords(), progress=progress)

    def keywords(self) -> dict[str, Any]:
        # A role given for no file in particular is the data set's: it holds in whichever files have that column.
        shared = _for_all(self.reading.columns, self.paths)
        own = [word for word in self.reading.columns or () if word not in shared]
        files = replace(self.reading, columns=own).files(self.paths)
        lookups = self._lookups()
        named = {column: files[path] for column, path in lookups if column}
        if named and len(named) < len(lookups):
            raise InputError("--names takes either plain files or COLUMN=FILE, with each column once")
        weights = assignments("--event-weights", self.event_weights)
        return {
            "events": [files[path] for path in self.events],
            "features": [files[path] for path in self.features or ()],
            "tags": [files[path] for path in self.tags or ()],
            "user_features": [files[path] for path in self.user_features or ()],
            "embed": self.embed,
            "names": named or [files[path] for _, path in lookups],
            "columns": _roles(shared),
            "event_weights": {event: number("--event-weights", text) for event, text in weights.items()} or None,
            "half_life": self.half_life,
            "not_rated": self.not_rated,
            "day_first": self.day_first,
            "missing_ids": _roles(self.missing_ids or [], "--missing-ids"),
        }

    def _lookups(self) -> list[tuple[str, Path]]:
        words = ((word, *word.partition("=")) for word in self.names or ())
        return [
            (column, Path(path)) if equals and not Path(word).exists() else ("", Path(word))
            for word, column, equals, path in words
        ]


def _sql_in(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8; save it as that") from None


def _for_one(words: Words, path: Path) -> list[str]:
    prefixes = dict.fromkeys([f"{path}:", f"./{path}:", f"{path.name}:"])
    return [word.removeprefix(prefix) for word in words or () for prefix in prefixes if word.startswith(prefix)]


def _for_all(words: Words, paths: list[Path]) -> list[str]:
    return [word for word in words or () if not any(_for_one([word], path) for path in paths)]


def _roles(words: list[str], option: str = "--columns") -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for word in words:
        for role, columns in assignments(option, [word]).items():
            roles.setdefault(role, []).extend(filter(None, columns.split(",")))
    return roles


def _value(option: str, text: str) -> str | int | bool:
    """What `File` takes for this text."""
    if option == "header":
        if text not in ("true", "false"):
            raise InputError(f"--header takes true or false, not {text!r}")
        return text == "true"
    if option == "skip":
        if not text.isdecimal():
            raise InputError(f"--skip takes a number of lines, not {text!r}")
        return int(text)
    return {("separator", "\\t"): "\t", ("quote", "none"): ""}.get((option, text), text)
