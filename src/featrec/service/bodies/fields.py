"""The limits on a request, and the types that its fields are made of."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationError, WrapValidator

from featrec.data.ids import id_text
from featrec.errors import InputError

MAX_BODY = 4 << 20
MAX_K = 1_000
MAX_USERS = 1_000
MAX_ROWS = 10_000
"""Of any list in a request but the candidates and exclusions, which only the size of the body limits."""
MAX_NAME = 1_000


def _id(value: Any) -> str:
    # A JSON number with a point or an exponent may have been rounded on its way here.
    if type(value) not in (str, int):
        raise ValueError("an id is a string or a whole number")
    text = id_text(str(value))
    if not 0 < len(text) <= MAX_NAME:
        raise ValueError(f"an id has 1 to {MAX_NAME:,} characters")
    return _exportable(text)


def _exportable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")  # It would make an export unreadable as CSV.
    return text


def either(choices: str) -> WrapValidator:
    """For a union: one plain complaint, in place of one for each member under its Python name."""

    def validate(value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValidationError as error:
            ours = (each["msg"] for each in error.errors() if each["type"] in ("value_error", "too_long"))
            raise ValueError(next(ours, f"should be {choices}").removeprefix("Value error, ")) from None

    return WrapValidator(validate)


Id = Annotated[str, PlainValidator(_id, json_schema_input_type=str | int)]
Text = Annotated[str, AfterValidator(_exportable)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(_exportable)]
type Many[T] = Annotated[list[T], Field(max_length=MAX_ROWS, fail_fast=True)]
type Some[T] = Annotated[list[T], Field(min_length=1, max_length=MAX_ROWS, fail_fast=True)]
Top = Annotated[int, Field(ge=1, le=MAX_K, description="How many to list.")]


class Body(BaseModel):
    """A misspelled field is refused, and a field's docstring is its OpenAPI description."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def at_fault(cls, error: InputError) -> str | None:
        """The field that an error of the library names, or else the only field there is."""
        names = list(cls.model_fields)
        return error.field if error.field in names else names[0] if len(names) == 1 else None


class Pair(Body):
    user: Id
    item: Id


def example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})
