"""The fields of a posted row that the API does not name: columns of the fit's files, slips, or harmless."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import TypeAdapter, ValidationError

from featrec.data.io.names import plain
from featrec.errors import InputError
from featrec.service.bodies.fields import Body
from featrec.service.store.ledger import Row


class ExtraFields:
    def __init__(
        self,
        name: str,
        columns: Collection[str],
        cell: TypeAdapter[Any],
        roles: Mapping[str, Sequence[str]],
        new_numbers: bool = False,
    ) -> None:
        """`columns` hold a `cell` each. `roles` has the fit's own names for the API's fields, as stars for rating.

        With `new_numbers`, any other field is kept too if it holds a number, or null to clear one.
        """
        self._name, self._cell, self._new_numbers = name, cell, new_numbers
        self._columns = {plain(column): column for column in columns}
        self._roles = {plain(column): role for role, names in roles.items() for column in names}
        self._checked: set[str] = set()
        self._left_out: dict[str, None] = {}

    def split[B: Body](self, at: int, body: B) -> tuple[B, Row]:
        """The row with the API's fields, and its cells in `columns`."""
        cells: Row = {}
        renamed: Row = {}
        given = body.model_fields_set
        for name, value in (body.model_extra or {}).items():
            missing = [field for field in type(body).model_fields if field not in given]
            key = plain(name)
            if (role := self._roles.get(key, key)) in missing:
                renamed[role] = value
            elif key in self._columns:
                cells[self._columns[key]] = self._valid(at, name, self._cell, value)
            else:
                if name not in self._checked:
                    self._refuse_slip(at, name, [*missing, *self._columns.keys() - map(plain, given)])
                    self._checked.add(name)
                if self._new_numbers and (value is None or type(value) in (int, float)) and key and len(name) < 60:
                    cells[name] = self._valid(at, name, self._cell, value)
                else:
                    self._left_out[name] = None
        if renamed:
            body = self._valid(at, None, TypeAdapter(type(body)), body.model_dump(exclude_unset=True) | renamed)
        return body, cells

    def notes(self) -> list[str]:
        names = ", ".join(name[:40] for name in list(self._left_out)[:10])
        return [f"Left out, since the model does not use them: {names}"] if names else []

    def _refuse_slip(self, at: int, name: str, fields: list[str]) -> None:
        alike = [field for field in fields if abs(len(field) - len(plain(name))) <= 1]
        for meant in get_close_matches(plain(name), alike, 1, 0.8):
            raise InputError(f"{self._name}.{at}.{name}: there is no such field; did you mean {meant}?")

    def _valid(self, at: int, name: str | None, kind: TypeAdapter[Any], value: Any) -> Any:
        try:
            return kind.validate_python(value, strict=None if name is None else True)
        except ValidationError as error:
            first = error.errors()[0]
            complaint = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise InputError(f"{self._name}.{at}.{name or first['loc'][0]}: {complaint}") from None
