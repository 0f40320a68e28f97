"""What a model file holds of a class is declared, so that the code can be renamed and reordered freely."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Layout(NamedTuple):
    kind: str
    attributes: dict[str, str]
    """By the name under which each is stored."""


CLASSES: dict[str, type] = {}
"""By kind: the only classes that loading a file can build."""
LAYOUTS: dict[type, Layout] = {}


def stored[C: type](kind: str, names: str = "", /, **renamed: str) -> Callable[[C], C]:
    """Let model files hold instances of a class, which are rebuilt by passing the attributes as keywords.

    `names` are the attributes stored under their own names, and `old="new"` stores the attribute `new` as "old".
    Those of a stored base class are included. `tests/formats` pins every kind and name: a released one never changes
    without a migration, and one that is added needs a default.
    """

    def register(cls: C) -> C:
        inherited = next((LAYOUTS[base].attributes for base in cls.__mro__[1:] if base in LAYOUTS), {})
        CLASSES[kind], LAYOUTS[cls] = cls, Layout(kind, inherited | {name: name for name in names.split()} | renamed)
        return cls

    return register


def stored_values(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, attribute) for name, attribute in LAYOUTS[type(instance)].attributes.items()}
