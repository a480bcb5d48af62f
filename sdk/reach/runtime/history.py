"""A conversation in whole turns, so that dropping the oldest never parts a call from its result."""

from dataclasses import dataclass, field
from typing import Any

from reach import strict_json
from reach.client.exchange import json_bytes
from reach.client.routes import OPEN
from reach.envelope import Envelope
from reach.formats import ProviderCall
from reach.formats.results import for_model
from reach.provenance import MAX_SOURCES, EarlierCall, Sources
from reach.runtime.model import Message, readable

# No tokenizer suits every model. This overcounts English a little, and is near for Chinese.
BYTES_PER_TOKEN = 3
# Well under the gateway's limit on a request.
MAX_SOURCE_BYTES = 400_000


@dataclass
class Result:
    call: ProviderCall
    envelope: Envelope
    # The call was held and has ended, and the model is yet to be told.
    is_news: bool = False

    @property
    def message(self) -> Message:
        return {"role": "tool", "tool_call_id": self.call.id, "content": strict_json.dumps(for_model(self.envelope))}


@dataclass
class Turn:
    # The user's words. Empty if the turn began because a held call ended.
    words: str
    items: list[Message | Result] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return [item.message if isinstance(item, Result) else item for item in self.items]

    @property
    def results(self) -> list[Result]:
        return [item for item in self.items if isinstance(item, Result)]

    @property
    def held(self) -> list[Result]:
        return [each for each in self.results if each.envelope["status"] in OPEN]

    @property
    def is_finished(self) -> bool:
        return not self.held and not any(each.is_news for each in self.results)


class History:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        # These outlast the turns that are dropped: a value does not change its origin by growing old.
        self._words: list[str] = []
        self._results: list[Result] = []

    def begin(self, words: str, opening: str) -> None:
        self.turns.append(Turn(words, [{"role": "user", "content": opening}]))
        self._words = [*self._words, words][-MAX_SOURCES:] if words else self._words

    def add(self, item: Message | Result) -> None:
        self.turns[-1].items.append(item)
        if isinstance(item, Result):
            self._results = [*self._results, item][-MAX_SOURCES:]

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]

    @property
    def held(self) -> list[Result]:
        return [result for turn in self.turns for result in turn.held]

    @property
    def news(self) -> list[Result]:
        return [result for turn in self.turns for result in turn.results if result.is_news]

    @property
    def last_words(self) -> str:
        return self._words[-1] if self._words else ""

    def drop_oldest(self) -> bool:
        """Never the present turn, nor one that waits to hear of a held call."""
        oldest = next((place for place, turn in enumerate(self.turns[:-1]) if turn.is_finished), None)
        if oldest is not None:
            del self.turns[oldest]
        return oldest is not None

    def fit(self, context_tokens: int, fixed: Any) -> None:
        while len(json_bytes([fixed, self.messages])) > context_tokens * BYTES_PER_TOKEN and self.drop_oldest():
            pass

    def sources(self) -> Sources:
        calls = [
            EarlierCall(arguments=readable(each.call.arguments), data=each.envelope["data"]) for each in self._results
        ]
        sources = Sources(user=list(self._words), calls=calls)
        excess = len(json_bytes(sources)) - MAX_SOURCE_BYTES
        # Results go first. The model's own arguments stay, since they only ever weaken a mark.
        for call in calls:
            if excess > 0:
                excess -= len(json_bytes(call["data"]))
                call["data"] = None
        return sources if excess <= 0 else Sources(user=[], calls=[])
