"""The options of a request as flags, made from their declarations in `featrec.options`."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from featrec import options
from featrec.cli.options import Words, names_a_table
from featrec.cli.parsing import Group
from featrec.errors import InputError
lazy from featrec.data.read.id_lists import read_items

_RATINGS = Annotated[
    list[float] | None, Option(metavar="X...", help="One for each item of --history.  [default: the top rating]")
]


@dataclass(frozen=True)
class Flags:
    """Those that were given, as they were typed."""

    given: dict[str, Any]
    types: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        """Whatever may name a file to read."""
        values = [value for name, value in self.given.items() if self.types.get(name) == options.Items]
        return [Path(word) for value in values for word in (value if isinstance(value, list) else [value])]

    def keywords(self) -> dict[str, Any]:
        """As the library takes them."""
        found = {name: _converted(value, self.types.get(name)) for name, value in self.given.items()}
        if ratings := found.pop("ratings", None):
            if len(found.get("history", ())) != len(ratings):
                raise InputError("--ratings needs one number for each item of --history")
            found["history"] = dict(zip(found["history"], ratings, strict=True))
        return found


def flags_of(group: type) -> Callable[..., Flags]:
    """A function with a Typer parameter for each option of the group."""
    declared = options.declared(group)
    hints: dict[str, Any] = {}
    for name, (kind, option) in declared.items():
        hints[name] = _typer_type(name, kind, option)
        if kind == options.History:
            hints["ratings"] = _RATINGS

    def gather(**values: Any) -> Flags:
        given = {name: value for name, value in values.items() if value is not None}
        return Flags(given, {name: kind for name, (kind, _) in declared.items()})

    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hints[name]) for name in hints]
    gather.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return gather


def _typer_type(name: str, kind: Any, option: options.Option) -> Any:
    if option.metavar.endswith("..."):
        kind = Words
    elif kind not in (bool, int, float):
        kind = Path if option.metavar == "FILE" else str
    return Annotated[kind | None, Option(f"--{name.replace('_', '-')}", metavar=option.metavar, help=option.help)]


def _converted(value: Any, kind: Any) -> Any:
    if kind == options.Caps:
        return dict(map(_cap, value))
    return listed_items(value) if kind == options.Items and isinstance(value, list) else value


def _cap(text: str) -> tuple[str, int]:
    field, _, count = text.rpartition("=")
    if not (field and count.isdecimal()):
        raise InputError(f"--per-group takes FIELD=N, as in author=2, not {text!r}")
    return field, int(count)


def listed_items(words: list[str]) -> list[str]:
    """Items, with each table file among them read. Its name tells, so that a mistyped one is an error."""

    def is_file(word: str) -> bool:
        return names_a_table(word) or word.startswith("/dev/")

    return [item for word in words for item in (read_items(word)["item"] if is_file(word) else [word])]


Explaining = Annotated[Flags, Group(flags_of(options.Explaining))]
Listing = Annotated[Flags, Group(flags_of(options.Listing))]
Options = Annotated[Flags, Group(flags_of(options.Options))]
Reasons = Annotated[Flags, Group(flags_of(options.Reasons))]
Together = Annotated[Flags, Group(flags_of(options.Together))]
Wording = Annotated[Flags, Group(flags_of(options.Wording))]
