"""Passages that hold no call, whatever they quote: reasoning, tool results, and the rest of a broken value."""

import re

from reach.model_output.calls import CutOff
from reach.model_output.cursor import Cursor

_THOUGHT_TAGS = ("think", "thinking", "thought", "reasoning", "scratchpad", "scratch_pad", "seed:think")
_REASONING = {f"<{tag}>": f"</{tag}>" for tag in _THOUGHT_TAGS} | {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_QUOTED = {f"<{tag}>": f"</{tag}>" for tag in ("tool_response", "tool_result", "function_results")} | {
    "[TOOL_RESULTS]": "[/TOOL_RESULTS]",
    "[AVAILABLE_TOOLS]": "[/AVAILABLE_TOOLS]",
    "<｜tool▁output▁begin｜>": "<｜tool▁output▁end｜>",
}

START = f"(?ai:{'|'.join(map(re.escape, _REASONING | _QUOTED))})"
REASONING_END = f"(?ai:{'|'.join(map(re.escape, _REASONING.values()))})"

# In free text, a quote starts a string only where it is plainly the value of a key.
_STRING_VALUE = "|".join(rf"{quote}: ?{quote}(?:[^{quote}\\\n]++|\\.)*+{quote}(?=\s*+[,}}])" for quote in "\"'")
_ENDS = {
    start.lower(): re.compile(rf"{_STRING_VALUE}|`{re.escape(end)}`|(?P<end>(?ai:{re.escape(end)}))")
    for start, end in (_REASONING | _QUOTED).items()
}
_MESSAGE_END = re.compile(rf"{_STRING_VALUE}|(?P<end><\|(?:end|start)\|>)")
_BROKEN_PIECE = re.compile(
    r"""(?P<opens>[(\[{])|(?P<closes>[)\]}])|"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?""", re.DOTALL
)
_BROKEN_PIECE_OR_END = re.compile(f"(?P<end>{REASONING_END})|{_BROKEN_PIECE.pattern}", re.DOTALL)


def skip_block(cursor: Cursor, start: str) -> None:
    _skip_to(cursor, _ENDS[start.lower()], f"{start} is never closed, and a call inside it does not count")


def skip_message(cursor: Cursor) -> None:
    _skip_to(cursor, _MESSAGE_END, "it ends inside the reasoning, where a call does not count")


def skip_broken(cursor: Cursor) -> bool:
    """Moves past the brackets that a failed read left open, or to the end of reasoning. False if they stay open."""
    depth, cursor.open_brackets = cursor.open_brackets, 0
    while depth and (piece := cursor.find(_BROKEN_PIECE_OR_END)):
        if piece["end"]:
            cursor.at = piece.start()
            break
        depth += bool(piece["opens"]) - bool(piece["closes"])
    return not depth


def _skip_to(cursor: Cursor, ends: re.Pattern[str], otherwise: str) -> None:
    while match := cursor.find(ends):
        if match["end"]:
            return
    raise CutOff(otherwise)
