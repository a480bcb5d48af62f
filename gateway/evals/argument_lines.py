"""Arguments as `name = value` lines, for people who write no JSON."""

import json
import re
from typing import Any

from django.utils.translation import gettext as _

from reach import strict_json
from registry.definitions import ToolDefinition
from registry.errors import invalid

_LINE = re.compile(r"([^=＝]+)[=＝](.*)|([^:：]+)[:：](.*)")


def read(lines: list[str], tool: ToolDefinition | None) -> dict[str, Any]:
    """Raises Invalid."""
    arguments = {}
    for line in lines:
        if not (found := _LINE.fullmatch(line)):
            raise invalid("arguments", _("Write “%s” as name = value.") % line[:40])
        name, text = (part.strip() for part in found.groups() if part is not None)
        if name in arguments:
            raise invalid("arguments", _("“%s” appears twice.") % name)
        arguments[name] = _value(text, name, tool)
    return arguments


def write(arguments: dict[str, Any], tool: ToolDefinition | None) -> list[str]:
    return [f"{name} = {_text(value, name, tool)}" for name, value in arguments.items()]


def _value(text: str, name: str, tool: ToolDefinition | None) -> Any:
    try:
        value = strict_json.loads(text)
    except strict_json.BadJSON:
        return text
    if value is None or isinstance(value, str) or not tool:
        return value
    # 1.50 stays as it was typed where the parameter is text.
    return value if tool.model_schema.accepts(value, tool.model_schema.names.get(name, True)) else text


def _text(value: Any, name: str, tool: ToolDefinition | None) -> str:
    if isinstance(value, str) and value.isprintable() and _value(value.strip(), name, tool) == value:
        return value
    written = strict_json.dumps(value)
    return written if written.isprintable() else json.dumps(value)
