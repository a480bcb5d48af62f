"""Two sets of edits to one definition, joined."""

from typing import Any

_ABSENT: Any = object()
# Lists whose items stand alone, so that two people can each add their own.
_SETS = ("required", "keywords", "mask", "sensitive", "rules", "checks")


def merged(base: Any, mine: Any, theirs: Any, key: str = "") -> Any:
    """Both sets of changes. Where both changed one setting, mine stands."""
    if mine == base:
        return theirs
    if theirs == base or type(mine) not in (dict, list) or type(mine) is not type(theirs):
        return mine
    base = base if type(base) is type(mine) else type(mine)()
    if isinstance(base, dict):
        joined = {
            name: merged(base.get(name, _ABSENT), mine.get(name, _ABSENT), theirs.get(name, _ABSENT), name)
            for name in mine | theirs
        }
        return {name: value for name, value in joined.items() if value is not _ABSENT}
    if key not in _SETS:
        return mine
    kept = [item for item in mine if item in theirs or item not in base]
    return kept + [item for item in theirs if item not in mine and item not in base]
