"""Settings in, immutable fitted state out. Models see integer arrays only.

A model is a module with a frozen dataclass `Settings` and `fit(data, settings, run) -> Model`.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from featrec.errors import InputError
from featrec.models.settings import parse_settings
lazy from featrec.core.interactions import Interactions
lazy from featrec.models.base import Model, Run

_PUBLISHED = "fcr-a", "fcr-u", "fcr-r", "pmf", "ctr", "fm", "rlfm", "sim"
_BASELINES = "mean", "bias", "popular", "trending", "content"
NAMES = "fcr", *_PUBLISHED, *_BASELINES


def module(name: str) -> ModuleType:
    """Import a model on demand: some bring heavy libraries with them."""
    if name not in NAMES:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(NAMES)}")
    folder = "published." if name in _PUBLISHED else "baselines." if name in _BASELINES else ""
    return import_module(f"{__name__}.{folder}{name.replace('-', '_')}")


def settings_for(name: str, given: Mapping[str, Any]) -> Any:
    return parse_settings(module(name).Settings, given, name)


def fit_model(name: str, data: Interactions, settings: Mapping[str, Any], run: Run) -> Model:
    model: Model = module(name).fit(data, settings_for(name, settings), run)
    return model
