"""Answers calls to the user's tools as the SDK's server would. The SDK itself would add 37 MB to every worker."""

import inspect
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from spotter.app import App
from spotter.support.deadline import Deadline
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter_mcp.tools import TOOL_SETS
from spotter_mcp.tools.common import CURRENT_CALL
from spotter_relay.wire import Message, text_result


def answer(app: App, name: str, given: Message, call: Deadline) -> Message:
    CURRENT_CALL.set(call)
    tool_set = next((tool_set for tool_set, annotations in TOOL_SETS if name in annotations), None)
    if tool_set is None:
        return text_result(f"Unknown tool: {name}", is_error=True)
    tool = getattr(tool_set(app), name)
    try:
        arguments = _validated(tool, given)
    except ValidationError as invalid:
        return text_result(f"Error executing tool {name}: {invalid}", is_error=True)
    try:
        result: BaseModel = tool(**arguments)
    except Exception as error:  # The model is told the cause, whatever it is.
        if not isinstance(error, SpotterError):
            logging.exception("%s failed", name)
        return text_result(f"Error executing tool {name}: {explain(error, app.home)}", is_error=True)
    return text_result(result.model_dump_json()) | {"structuredContent": result.model_dump(mode="json")}


def _validated(tool: Callable[..., object], given: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(tool).parameters.items():
        is_required = parameter.default is parameter.empty
        fields[name] = (parameter.annotation, ... if is_required else parameter.default)
    model = create_model(f"{tool.__name__}Arguments", __config__={"hide_input_in_errors": True}, **fields)
    values = dict(given)
    for name in given.keys() & fields.keys():
        values[name] = _decoded(given[name], model.model_fields[name].annotation)
    return dict(model.model_validate(values))


def _decoded(value: object, annotation: object) -> object:
    """Some clients send a list, or null, as JSON text."""
    if isinstance(value, str) and annotation not in (str, str | None):
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value)
            if decoded is None or isinstance(decoded, list):
                return decoded
    return value
