"""A tool from a struct of its arguments. Every byte of a schema is paid for in every request."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from cron.errors import BadInput
from gateway.agent.contract import Tool

Arguments = TypeVar("Arguments", bound=msgspec.Struct)

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


def define(name: str, description: str, kind: type[Arguments], run: Callable[[Arguments], Awaitable[str]]) -> Tool:
    async def call(given: dict[str, Any]) -> str:
        # Models write null for an argument that they mean to leave out, and numbers in quotes.
        given = {key: value for key, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"{error}. {name} takes: {', '.join(kind.__struct_fields__)}.") from error
        return await run(arguments)

    return Tool(name, description, _schema(kind), call)


@cache
def _schema(kind: type[msgspec.Struct]) -> dict[str, Any]:
    fields = msgspec.structs.fields(kind)
    schema = {"type": "object", "properties": {field.name: {"type": _JSON_TYPES[field.type]} for field in fields}}
    required = [field.name for field in fields if field.required]
    return {**schema, "required": required} if required else schema


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A misnamed argument is an error, so that a model never takes a default for what it asked."""
