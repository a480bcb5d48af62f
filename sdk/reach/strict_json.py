"""JSON that can mean only one thing: no repeated key, and bounded nesting."""

import json
from typing import Any

MAX_DEPTH = 64
_NESTED = (dict, list)


class BadJSON(ValueError):
    """The message is a clause that names the cause."""


class RepeatedKey(BadJSON):
    def __init__(self, key: str) -> None:
        super().__init__(f"the key {json.dumps(key[:80])} appears twice")
        self.key = key


class TooDeep(BadJSON):
    def __init__(self, max_depth: int) -> None:
        super().__init__(f"it is nested more than {max_depth} levels deep")


def loads(text: str, max_depth: int = MAX_DEPTH) -> Any:
    """NaN and Infinity are read as floats, so that validation can name the field that holds them."""
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise TooDeep(max_depth) from None
    except json.JSONDecodeError as error:
        raise BadJSON(f"{error.msg} at line {error.lineno}, column {error.colno}") from error
    except BadJSON:
        raise
    except ValueError:
        raise BadJSON("a number has too many digits") from None
    if deeper_than(value, max_depth):
        raise TooDeep(max_depth)
    return value


def dumps(value: Any) -> str:
    return _encoder.encode(value)


def canonical(value: Any) -> str:
    """The same text for values that are equal as JSON: keys are sorted, and 5.0 is 5."""
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def deeper_than(value: Any, max_depth: int) -> bool:
    level = [value] if isinstance(value, _NESTED) else []
    for _ in range(max_depth):
        if not level:
            return False
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _NESTED)
        ]
    return bool(level)


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise RepeatedKey(key)
        found[key] = value
    return found


_decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
