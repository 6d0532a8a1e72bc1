"""Validates dataclasses with pydantic's core alone. A `BaseModel` would cost every worker 10 MB and 0.1 s more."""

from dataclasses import field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic_core import CoreSchema, SchemaValidator, core_schema

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Checked = TypeVar("Checked", bound="DataclassInstance")


def checked(schema: CoreSchema, default: object) -> Any:
    """Declare a dataclass's field, with the schema that `validate` holds it to."""
    return field(default_factory=lambda: default, metadata={"schema": schema})


def validate(kind: type[Checked], values: object) -> Checked:
    """Build a dataclass from a mapping, whose unknown keys are ignored. Raises pydantic's `ValidationError`."""
    return kind(**_validator(kind).validate_python(values))


@cache
def _validator(kind: "type[DataclassInstance]") -> SchemaValidator:
    members = {member.name: core_schema.typed_dict_field(member.metadata["schema"]) for member in fields(kind)}
    return SchemaValidator(core_schema.typed_dict_schema(members, total=False))
