"""A place in the text. It only moves forward, which keeps reading linear."""

import re

from reach.model_output.calls import CutOff, Malformed, Unreadable

NAME = r"\w[\w.:/-]{0,199}+"

# Whatever the caller allows, Python's own stack must hold it.
DEEPEST = 128

_SPACE = re.compile(r"\s*+")
_LAST_WORD = re.compile(r"[^\s,)\]}>]{0,200}+\s*+\Z")


class Cursor:
    def __init__(self, text: str, max_depth: int) -> None:
        self.text, self.max_depth = text, min(max_depth, DEEPEST)
        self.at = 0
        self.open_brackets = 0

    def peek(self) -> str:
        """Moves past white space. Gives the next character, or "" at the end."""
        if (character := self.text[self.at : self.at + 1]).isspace():
            self.take(_SPACE)
            return self.text[self.at : self.at + 1]
        return character

    def skip(self, word: str) -> bool:
        self.peek()
        if found := self.text.startswith(word, self.at):
            self.at += len(word)
        return found

    def sees(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.match(self.text, self.at))

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        self.peek()
        if match := self.take(pattern):
            return match
        raise self.missing(what)

    def find(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Moves past the next match, or to the end."""
        match = pattern.search(self.text, self.at)
        self.at = match.end() if match else len(self.text)
        return match

    def missing(self, what: str) -> Unreadable:
        return CutOff() if self.sees(_LAST_WORD) else Malformed(f"expected {what} at character {self.at + 1}")
