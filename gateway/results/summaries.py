"""What a model should know of the part of a result that it was not shown."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from gateway.results.shortening import CUT_MARK, size

# About 500 tokens.
MAX_BYTES = 1500
MAX_PLACES = 200
MAX_FIELDS = 20
COMMONEST = 3
VALUE_CHARS = 40
LINE_CHARS = 100
LONG_TEXT_CHARS = 500

_LEVEL = re.compile(r"\b(TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRITICAL|FATAL)\b|level\W{1,3}([a-z]{4,8})\b")
_TIME = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d")
_NUMBERS = re.compile(r"\d+")
_SAME_DIGITS = str.maketrans("123456789", "0" * 9)


def summarised(whole: Any, shown: Any) -> dict[str, Any]:
    """Places are named in JMESPath, ready to be used as `select`."""
    places = list(islice(_places(whole, shown), MAX_PLACES))
    lists = sorted(((path, value) for path, value in places if isinstance(value, list)), key=lambda each: -len(each[1]))
    texts = [(path, value) for path, value in places if isinstance(value, str)]
    summary: dict[str, Any] = {}
    _fill(summary, "list_lengths", ((path, len(value)) for path, value in lists), MAX_BYTES // 2)
    _fill(
        summary,
        "object_sizes",
        ((path, len(value)) for path, value in places if isinstance(value, dict)),
        MAX_BYTES * 2 // 3,
    )
    if texts:
        _describe_text(summary, *max(texts, key=lambda each: len(each[1])))
    if lists and lists[0][1]:
        _describe_list(summary, *lists[0])
    return summary


def _places(whole: Any, shown: Any) -> Iterator[tuple[str, Any]]:
    """Outermost first: every list, each text that was cut, and each object that lost fields."""
    level = [("", whole, shown)]
    while level:
        below: list[tuple[str, Any, Any]] = []
        for path, value, kept in level:
            if isinstance(value, list) and isinstance(kept, list):
                # Lists in the records that are shown speak for themselves, unless they were cut.
                if len(kept) < len(value) or "[" not in path:
                    yield path or "@", value
                below += [(f"{path}[{index}]", value[index], item) for index, item in enumerate(kept)]
            elif isinstance(value, dict) and isinstance(kept, dict):
                if len(kept) < len(value):
                    yield path or "@", value
                below += [(f"{path}.{_step(key)}".lstrip("."), value[key], item) for key, item in kept.items()]
            elif isinstance(value, str) and value != kept:
                yield path or "@", value
        level = below


def _step(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def _fill(summary: dict[str, Any], name: str, entries: Iterator[tuple[str, Any]], most: int = MAX_BYTES) -> None:
    """Adds the entries for which there is room."""
    section = summary[name] = {}
    for key, value in entries:
        section[key] = value
        if size(summary) > most:
            del section[key]
    if not section:
        del summary[name]


def _describe_list(summary: dict[str, Any], path: str, items: list[Any]) -> None:
    if records := [item for item in items if isinstance(item, dict)]:
        fields = islice(dict.fromkeys(chain.from_iterable(records[:100])), MAX_FIELDS)
        columns = ((f"{path}[*].{_step(name)}", [record.get(name) for record in records]) for name in fields)
        _fill(summary, "values", ((place, found) for place, values in columns if (found := _statistics(values))))
    elif (
        all(isinstance(item, str) for item in items) and _LEVEL.search("\n".join(items[:20])) and "text" not in summary
    ):
        _describe_text(summary, path, "\n".join(items))
    elif found := _statistics(items):
        _fill(summary, "values", iter([(path, found)]))


def _statistics(values: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if numbers := _of_types(values, {int, float}):
        found |= {"min": min(numbers), "max": max(numbers)}
    counts = Counter(_of_types(values, {str, bool}) or numbers)
    common = [(value, count) for value, count in counts.most_common(COMMONEST + 2) if count > 1]
    if common and (not numbers or len(counts) <= 10):
        found["commonest"] = {
            _brief(value if isinstance(value, str) else json.dumps(value), VALUE_CHARS): count
            for value, count in common
        }
    if counts and not numbers:
        found["distinct"] = len(counts)
        if all(isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value) for value in islice(counts, 20)):
            dates = [value for value in counts if isinstance(value, str)]
            found = {"min": min(dates)[:VALUE_CHARS], "max": max(dates)[:VALUE_CHARS]}
    return found


def _of_types(values: list[Any], types: set[type]) -> list[Any]:
    return [value for value in values if type(value) in types]


def _describe_text(summary: dict[str, Any], path: str, text: str) -> None:
    facts: dict[str, Any] = {"at": path, "chars": len(text)}
    if len(text) >= LONG_TEXT_CHARS:
        facts |= _log_facts(text)
    _fill(summary, "text", iter(facts.items()))


def _log_facts(text: str) -> dict[str, Any]:
    # Lines that differ only in their digits are counted together, which leaves few to look at one by one.
    shapes = Counter(text.translate(_SAME_DIGITS).splitlines())
    facts: dict[str, Any] = {"lines": shapes.total()}
    levels: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    for shape, count in shapes.items():
        if level := _LEVEL.search(shape, 0, 200):
            levels[(level[1] or level[2]).upper()] += count
        if line := _NUMBERS.sub("#", _TIME.sub("", shape[: LINE_CHARS * 2], 1)).strip():
            lines[_brief(line, LINE_CHARS)] += count
    if levels:
        facts["levels"] = dict(levels.most_common(8))
    if times := _TIME.findall(text):
        facts["time_span"] = [min(times), max(times)]
    if common := {line: count for line, count in lines.most_common(COMMONEST) if count > 1}:
        facts["commonest_lines"] = common
    return facts


def _brief(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[:chars] + CUT_MARK
