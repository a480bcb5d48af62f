"""Finds the tool calls in what a model wrote."""

import re
from collections.abc import Iterator
from contextlib import suppress

from reach import strict_json
from reach.model_output.calls import FORM, ToolCall, Unreadable
from reach.model_output.cursor import DEEPEST
from reach.model_output.literals import read_arguments, read_value
from reach.model_output.scanner import Scanner
from reach.model_output.shapes import calls_in

__all__ = ["ToolCall", "Unreadable", "names_to_try", "read_arguments", "read_calls", "read_value"]

_CALL_NUMBER = re.compile(r":\d{1,9}\Z")
_NAMESPACE = re.compile(r"\A(?:.*[.:/]|mcp__.+?__)")


def read_calls(text: str, max_depth: int = strict_json.MAX_DEPTH, *, may_be_answer: bool = False) -> list[ToolCall]:
    """Every call in the text, in order. Raises Unreadable if there is none, or if any is not whole.

    In a text that `may_be_answer`, JSON among prose is only quoted.
    """
    if not (calls := _calls(text, min(max_depth, DEEPEST), may_be_answer)):
        raise Unreadable(f"No tool call was found. Send one, outside any reasoning, as {FORM}.")
    return calls


def names_to_try(name: str) -> Iterator[str]:
    """The name as written, then without the namespace that some models put before it."""
    yield name
    if (bare := _NAMESPACE.sub("", _CALL_NUMBER.sub("", name.strip()))) != name:
        yield bare


def _calls(text: str, max_depth: int, may_be_answer: bool) -> list[ToolCall]:
    with suppress(strict_json.BadJSON):
        return calls_in(strict_json.loads(text, max_depth), max_depth, meant=True)
    return Scanner(text, max_depth, may_be_answer).calls()
