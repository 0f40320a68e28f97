"""Two things that Typer lacks: groups of options that commands share, and several values after one option."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from itertools import islice
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

from featrec.errors import InputError


def register(app: typer.Typer, command: Callable[..., None], name: str | None = None) -> None:
    """Add a command. A parameter whose type is a dataclass stands for that class's fields, each one an option."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            fields = inspect.signature(group, eval_str=True).parameters
            groups[parameter.name] = group, list(fields)
            flat += fields.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for key, (group, fields) in groups.items():
            values[key] = group(**{field: values.pop(field) for field in fields})
        command(**values)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    app.command(name, cls=_Command)(run)


class _Command(TyperCommand):
    """Reads `--user a b` as `--user a --user b`, once the required arguments have been given."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name: p for p in self.params if isinstance(p, TyperOption) and not p.is_flag for name in p.opts}
        missing = sum(isinstance(p, TyperArgument) and p.required for p in self.params)
        spelled: list[str] = []
        repeatable = None
        words = iter(args)
        for word in words:
            if word == "--":
                spelled += [word, *words]
            elif word.startswith("-") and word != "-":
                name = word.partition("=")[0]
                repeatable = name if name in options and options[name].multiple else None
                spelled += [word, *islice(words, int(word in options))]
            elif repeatable and missing <= 0:
                spelled += [repeatable, word]
            else:
                spelled.append(word)
                missing, repeatable = missing - 1, None
        return super().parse_args(ctx, spelled)


def assignments(option: str, given: list[str] | None) -> dict[str, str]:
    """The KEY=VALUE words of a repeated option."""
    pairs = {}
    for word in given or ():
        key, equals, value = word.partition("=")
        if not (key and equals):
            raise InputError(f"{option} takes KEY=VALUE, not {word!r}")
        pairs[key] = value
    return pairs


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}") from None
