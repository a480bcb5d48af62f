"""Markup that announces a call. Each reader starts at its marker, and gives calls or raises Unreadable."""

import re
from collections.abc import Callable

from reach.model_output import pythonic, tags
from reach.model_output.calls import CutOff, Malformed, ToolCall
from reach.model_output.cursor import NAME, Cursor
from reach.model_output.literals import read_argument_object, read_whole
from reach.model_output.passages import skip_message
from reach.model_output.shapes import required_calls_in


def _token(words: str) -> str:
    """DeepSeek's special tokens, and the ASCII spelling that Kimi uses."""
    return f"<[|｜]{words.replace(' ', '[▁_ ]')}[|｜]>"


SECTION_START = rf"{_token('tool calls(?: section)? begin')}|<{tags.DSML}(?:function_|tool_)?calls>"
SECTION_END = rf"{_token('tool calls(?: section)? end')}|</{tags.DSML}(?:function_|tool_)?calls>"
ACTION = r"^[ \t*]{0,8}+Action(?: ?\d++)?\**+[:：][ \t*]*+"

_OPENER = re.compile(r"<(?:tool_call|function_call|tool_use|TOOLCALL)>|<\|python_(?:tag|start)\|>|\[TOOL_CALLS\]")
_FUNCTION = re.compile(tags.FUNCTION)
_PYTHON_CALL = re.compile(pythonic.CALLEE)
_PYTHON_LIST = re.compile(rf"\[\s*+{pythonic.CALLEE}")
_NAME = re.compile(rf"({NAME})(?:\[CALL_ID\]([\w-]++))?(\[ARGS\])?")

_CALL_BEGIN = re.compile(_token("tool call begin"))
_SEPARATOR = f"(?:{_token('tool sep')}|{_token('tool call argument begin')})"
_TYPE_FIRST = re.compile(rf"\s*+function{_SEPARATOR}\s*+({NAME})")
_NAME_FIRST = re.compile(rf"({NAME})\s*+{_SEPARATOR}")
_CALL_END = re.compile(_token("tool call end"))
_NUMBERED = re.compile(r"(?:functions\.)?(.+):\d+")

_HEADER = re.compile(r"((?:[^<]|<\|(?:channel|constrain)\|>){1,400}+)<\|message\|>")
_RECIPIENT = re.compile(rf"\bto=({NAME})")

_ACTION = re.compile(
    rf"{ACTION}[`\[]?({NAME})[`\]]?[\s*]*+Action ?(?:\d++ )?Input(?: ?\d++)?\**+[:：]\**+", re.MULTILINE
)


def read_announced(cursor: Cursor) -> list[ToolCall]:
    """Hermes, Qwen, GLM, Mistral and Llama: an opening tag, then a call in any of their forms."""
    cursor.take(_OPENER)
    first = cursor.peek()
    if cursor.sees(_FUNCTION):
        return tags.read_function(cursor)
    if cursor.sees(_PYTHON_LIST):
        return pythonic.read_list(cursor)
    if cursor.sees(_PYTHON_CALL):
        return [pythonic.read_call(cursor)]
    if first in ("{", "[", "`"):
        return required_calls_in(read_whole(cursor), cursor.max_depth)
    name, call_id, arguments_follow = cursor.expect(_NAME, "a call").groups()
    is_json = arguments_follow or cursor.peek() in ("{", "`")
    return [ToolCall(name, read_argument_object(cursor) if is_json else tags.read_key_values(cursor), call_id)]


def read_between_tokens(cursor: Cursor) -> list[ToolCall]:
    """DeepSeek V3 (type, then name), V3.1 (name), and Kimi (functions.name:0, which is also the call's id)."""
    cursor.take(_CALL_BEGIN)
    name = (cursor.take(_TYPE_FIRST) or cursor.expect(_NAME_FIRST, "the name of a tool"))[1]
    arguments = {} if cursor.peek() == "<" else read_argument_object(cursor)
    cursor.expect(_CALL_END, "the end of the call")
    numbered = _NUMBERED.fullmatch(name)
    return [ToolCall(numbered[1], arguments, name) if numbered else ToolCall(name, arguments)]


def read_harmony(cursor: Cursor) -> list[ToolCall]:
    """A gpt-oss message is a call if it is addressed to a tool."""
    header = cursor.expect(_HEADER, "<|message|>")[1]
    recipient = _RECIPIENT.search(header)
    if recipient and recipient[1] not in ("assistant", "user", "all"):
        return [ToolCall(recipient[1].removeprefix("functions."), read_argument_object(cursor))]
    if "<|channel|>analysis" in header or (recipient and recipient[1] == "assistant"):
        skip_message(cursor)
    return []


def read_action(cursor: Cursor) -> list[ToolCall]:
    """ReAct."""
    if action := cursor.take(_ACTION):
        return [ToolCall(action[1], read_argument_object(cursor))]
    raise CutOff("an Action has no Action Input")


def _refuse_stray(cursor: Cursor) -> list[ToolCall]:
    raise Malformed(f"the markup at character {cursor.at + 1} is outside any call")


READERS: dict[str, Callable[[Cursor], list[ToolCall]]] = {
    _OPENER.pattern: read_announced,
    tags.FUNCTION: tags.read_function,
    _CALL_BEGIN.pattern: read_between_tokens,
    rf"<\|channel\|>|to={NAME}(?= ?(?:\w++ ?)?<\|)": read_harmony,
    rf"{ACTION}(?=[`\[]?{NAME}[`\]]?[\s*]*+Action ?(?:\d++ )?Input|(?:{NAME}\s*+(?:A[\w ]{{0,12}})?)?\Z)": read_action,
    rf"(?<![A-Za-z0-9_\])]){_PYTHON_LIST.pattern}": pythonic.read_list,
    rf"{tags.PARAMETER}|</{tags.DSML}parameter>|</?arg_(?:key|value)>|\[ARGS\]|{_SEPARATOR}": _refuse_stray,
    r"^Action Input[:：]": _refuse_stray,
}
