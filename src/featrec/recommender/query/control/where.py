"""Conditions on the catalogue's real values, such as price<50. They are parsed, and never evaluated as code."""

import difflib
import re
from typing import Any

import numpy as np

from featrec.core.sparse import Mask
from featrec.errors import InputError
from featrec.recommender.query.control.fields import (
    FeatureField,
    Field,
    Test,
    as_days,
    as_numbers,
    find_field,
    rule_of,
    to_days,
    to_number,
)
from featrec.recommender.state.state import State

_CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|==|<|>|=)(?![<>=])(.*)", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*)\1""", re.DOTALL)


def meeting(state: State, condition: Any) -> Mask:
    """The items that meet one condition. `!=` is all that `=` is not, so it alone lets a blank through."""
    if not isinstance(condition, str) or not (parsed := _CONDITION.fullmatch(condition)):
        raise InputError(
            f"a condition is a field, one of = != < <= > >= and a value, as in price<50; not {condition!r}"
        )
    name, sign, value = map(str.strip, parsed.groups())
    value = quoted[2] if (quoted := _QUOTED.fullmatch(value)) else value
    try:
        field, is_date = _real_field(state, name)
        if sign in ("<", "<=", ">", ">="):
            return _compared(field, sign, value, is_date)
        equal = _equal(field, value, is_date, must_exist=sign != "!=")
    except InputError as error:
        raise InputError(f"cannot use the condition {condition[:200]!r}: {error}") from None
    return ~equal if sign == "!=" else equal


def _real_field(state: State, name: str) -> tuple[Field, bool]:
    """The field, and whether it holds dates."""
    rule, field = rule_of(state, name), find_field(state, name, real=True)
    if rule.kind in ("number", "year", "flag") and isinstance(field, FeatureField):
        raise InputError(
            f"this model is from featrec 0.1.0, which kept no real values of {name}; "
            "fit again, or give the whole catalogue to update(features=...)"
        )
    return field, rule.kind == "year"


def _equal(field: Field, value: str, is_date: bool, must_exist: bool) -> Mask:
    """Equal to any of the values between bars, or blank if there is none."""
    choices = [choice for choice in map(str.strip, value.split("|")) if choice]
    if not choices:
        return ~field.filled()
    if is_date:
        either: Mask = np.logical_or.reduce([_compared(field, "=", choice, True) for choice in choices])
        return either
    groups = [group for choice in choices for group in field.named(choice)]
    if must_exist and not groups:
        known = field.examples()
        close = difflib.get_close_matches(choices[0][:100], known) or known[:3]
        raise InputError(f"no item has that value; there is {', '.join(map(repr, close)) or 'none'}")
    return field.members(groups)


def _compared(field: Field, sign: str, value: str, is_date: bool) -> Mask:
    """A year or a month is all its days: <=2024 takes in December, and >2024 starts in the January after."""
    number, days = np.nan if is_date else to_number(value), to_days(value)
    if np.isnan(number) and np.isnan(days[0]):
        wanted = "a date such as 2024-03-25" if is_date else "a number such as 49.90, or a date such as 2024-03-25"
        raise InputError(f"{value[:80]!r} is not {wanted}" + "; give each condition apart" * (" and " in value.lower()))
    for parser, (first, last) in ((as_numbers, (number, number)), (as_days, days)):
        if not np.isnan(first) and (passed := field.passing(parser, _test(sign, first, last))) is not None:
            return passed
    wanted = "dates" if np.isnan(number) else "numbers"
    raise InputError(f"the field holds no {wanted}, but values such as {', '.join(map(repr, field.examples()[:3]))}")


def _test(sign: str, first: float, last: float) -> Test:
    tests: dict[str, Test] = {
        "<": lambda amounts: amounts < first,
        "<=": lambda amounts: amounts <= last,
        "=": lambda amounts: (first <= amounts) & (amounts <= last),
        ">=": lambda amounts: amounts >= first,
        ">": lambda amounts: amounts > last,
    }
    return tests[sign]
