"""One pass over the text, from marker to marker. What a reader consumes is never searched again."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from reach.model_output import markup, passages, pythonic
from reach.model_output.calls import CutOff, Malformed, TooDeep, ToolCall, Unreadable
from reach.model_output.cursor import Cursor
from reach.model_output.literals import read_whole
from reach.model_output.shapes import ARGUMENT_KEYS, NAME_KEYS, calls_in

# Gives its calls once it is known whether the output holds any prose.
Finding = Callable[[bool], list[ToolCall]]

_VALUE = r"""\{(?=\s*+(?:["'“{\[\\/#]|[^\W\d]\w*+\s*+:))|\[(?=\s*+(?:["'{\[]|(?:[-\d.]++|null|true|false)\s*+,))"""
_BARE_CALL = rf"^{pythonic.CALLEE}(?=\(\s*+(?:\w++\s*+=|\)|\w*+\Z))"
_HALF_A_MARKER = (
    r"(?:<(?:[/|｜][^<>\n]{0,40}+|[a-z_]{0,16}+(?: [name]{0,4})?)|\[\s*+[\w.]{0,200}+|\{\s*+\w*+"
    r"|<\|start\|>[\w =.]{0,200}+)\s*+\Z"
)
_CALL_SIGN = re.compile(
    rf"""\b(?:{"|".join(NAME_KEYS + ARGUMENT_KEYS)})\\?["'”]?\s*+[:：]|<\W?(?:tool|function)|\[TOOL"""
)
_WORD = re.compile(r"\w")


class Scanner:
    def __init__(self, text: str, max_depth: int, may_be_answer: bool) -> None:
        self.cursor, self.may_be_answer = Cursor(text, max_depth), may_be_answer
        self._start_afresh()

    def _start_afresh(self, marker: re.Match[str] | None = None) -> None:
        self.findings: list[Finding] = []
        self.error: Unreadable | None = None
        self.has_prose = self.in_section = False
        self.thought_began: int | None = None

    def calls(self) -> list[ToolCall]:
        cursor = self.cursor
        while marker := _MARKERS.search(cursor.text, cursor.at):
            self._note_prose(marker.start())
            cursor.at = marker.end()
            try:
                _HANDLERS[str(marker.lastgroup)](self, marker)
            except TooDeep:
                raise
            except Unreadable as error:
                # Reading goes on: a closing tag may yet show that all this was reasoning.
                self.error = self.error or error
                passages.skip_broken(cursor)
            cursor.at = max(cursor.at, marker.end())
        self._note_prose(len(cursor.text))
        if self.error or self.in_section:
            raise self.error or CutOff("its list of calls is never closed")
        found = [finding(self.has_prose) for finding in self.findings]
        if not self.has_prose and any(
            first and not first[-1].arguments and not second for first, second in pairwise(found)
        ):
            raise Malformed("a call without arguments is followed by a value that belongs to no tool")
        return [call for calls in found for call in calls]

    def _note_prose(self, end: int) -> None:
        self.has_prose = self.has_prose or bool(_WORD.search(self.cursor.text, self.cursor.at, end))

    def _markup(self, marker: re.Match[str], reader: Callable[[Cursor], list[ToolCall]]) -> None:
        if reader is markup.read_action:
            self._end_thought(marker)
        self.cursor.at = marker.start()
        if calls := reader(self.cursor):
            self.findings.append(lambda has_prose: calls)

    def _value(self, marker: re.Match[str]) -> None:
        if (value := self._try(marker, read_whole)) is not None:
            self.findings.append(partial(self._calls_in_value, value))

    def _calls_in_value(self, value: Any, has_prose: bool) -> list[ToolCall]:
        return [] if has_prose and self.may_be_answer else calls_in(value, self.cursor.max_depth, meant=not has_prose)

    def _bare_call(self, marker: re.Match[str]) -> None:
        """Among prose, f(a=1) is more likely a sample of code."""
        if call := self._try(marker, pythonic.read_call):
            self.findings.append(lambda has_prose: [] if has_prose else [call])

    def _try(self, marker: re.Match[str], reader: Callable[[Cursor], Any]) -> Any:
        """Prose has brackets too. A failure matters only if they never close, or may have held a call."""
        cursor = self.cursor
        cursor.at = marker.start()
        try:
            return reader(cursor)
        except TooDeep:
            raise
        except Unreadable:
            if not passages.skip_broken(cursor) or _CALL_SIGN.search(cursor.text, marker.start(), cursor.at):
                raise
            self.has_prose = True
            return None

    def _block(self, marker: re.Match[str]) -> None:
        passages.skip_block(self.cursor, marker[0])

    def _section(self, marker: re.Match[str], is_open: bool) -> None:
        self.in_section = is_open

    def _begin_thought(self, marker: re.Match[str]) -> None:
        self.thought_began, self.has_prose = len(self.findings), True

    def _end_thought(self, marker: re.Match[str]) -> None:
        if self.thought_began is not None:
            del self.findings[self.thought_began :]
        self.thought_began = None

    def _half_a_marker(self, marker: re.Match[str]) -> None:
        raise CutOff

    def _pass(self, marker: re.Match[str]) -> None:
        pass


# Where two match at one place, the earlier wins.
_RULES: dict[str, Callable[[Scanner, re.Match[str]], None]] = {
    r"(?<!`)`[<\[][^\s`{(]{1,40}+`(?!`)": Scanner._pass,  # a tag that the prose speaks of
    passages.START: Scanner._block,
    passages.REASONING_END: Scanner._start_afresh,  # the opening tag was in the prompt
    r"^Thought[:：]": Scanner._begin_thought,
    r"^Final Answer[:：]": Scanner._end_thought,
    markup.SECTION_START: partial(Scanner._section, is_open=True),
    markup.SECTION_END: partial(Scanner._section, is_open=False),
    **{pattern: partial(Scanner._markup, reader=reader) for pattern, reader in markup.READERS.items()},
    _HALF_A_MARKER: Scanner._half_a_marker,
    _VALUE: Scanner._value,
    _BARE_CALL: Scanner._bare_call,
    r"```(?:json|python|tool_\w++)?|<[/|｜]?[\w:▁]{1,40}+[|｜]?>": Scanner._pass,  # neither prose nor a call
}
_HANDLERS = {f"rule{number}": handler for number, handler in enumerate(_RULES.values())}
# The look-ahead lets the search pass over ordinary text without trying every rule.
_MARKERS = re.compile(
    r"(?:(?=[<\[{`◁]|to=)|^)(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in zip(_HANDLERS, _RULES, strict=True))
    + ")",
    re.MULTILINE,
)
