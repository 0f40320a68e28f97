"""The options that steer and filter a list, as the library's keywords."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from featrec.cli.options import Words, names_a_table
from featrec.errors import InputError


@dataclass(frozen=True)
class Wishes:
    history: Annotated[Words, Option(metavar="ITEM...", help="Items just chosen, by id or title.")] = None
    ratings: Annotated[
        list[float] | None, Option(metavar="X...", help="One for each item of --history.  [default: the top rating]")
    ] = None
    likes: Annotated[Words, Option(metavar="FEATURE...", help="Features that they say they like.")] = None
    boost: Annotated[Words, Option(metavar="FEATURE...", help="Raise the items that have these.")] = None
    mute: Annotated[Words, Option(metavar="FEATURE...", help="Put the items that have these last.")] = None

    def keywords(self) -> dict[str, Any]:
        history: Words | dict[str, float] = self.history
        if self.ratings:
            if not self.history or len(self.history) != len(self.ratings):
                raise InputError("--ratings needs one number for each item of --history")
            history = dict(zip(self.history, self.ratings, strict=True))
        return given(history=history, likes=self.likes, boost=self.boost, mute=self.mute)


@dataclass(frozen=True)
class Filters:
    candidates: Annotated[Path | None, Option(metavar="FILE", help="List only the items in this file.")] = None
    exclude: Annotated[Words, Option(metavar="ITEM...", help="Never list these items, or those in these files.")] = None
    any_of: Annotated[Words, Option(metavar="FEATURE...", help="Only items with at least one of these.")] = None
    all_of: Annotated[Words, Option(metavar="FEATURE...", help="Only items with every one of these.")] = None
    none_of: Annotated[Words, Option(metavar="FEATURE...", help="Only items with none of these.")] = None

    @property
    def paths(self) -> list[Path | None]:
        return [self.candidates, *map(Path, self.exclude or ())]

    def keywords(self) -> dict[str, Any]:
        exclude = self.exclude and listed_items(self.exclude)
        return given(
            candidates=self.candidates, exclude=exclude, any_of=self.any_of, all_of=self.all_of, none_of=self.none_of
        )


def listed_items(words: list[str]) -> list[str]:
    """Items, with each table file among them read. Its name tells, so that a mistyped one is an error."""
    from featrec.data import read_items

    def is_file(word: str) -> bool:
        return names_a_table(word) or word.startswith("/dev/")

    return [item for word in words for item in (read_items(word)["item"] if is_file(word) else [word])]


def given(**options: Any) -> dict[str, Any]:
    """The options that were not left at their defaults."""
    return {name: value for name, value in options.items() if value}
