from gateway.models.health import ServiceHealth
from gateway.models.ledger import Decision, Entry, RepeatKey
from gateway.models.limits import Bucket, CachedValue, Slot
from gateway.models.notices import Notice
from gateway.models.results import StoredFile, StoredResult
from gateway.models.vectors import ToolVector

__all__ = [
    "Bucket",
    "CachedValue",
    "Decision",
    "Entry",
    "Notice",
    "RepeatKey",
    "ServiceHealth",
    "Slot",
    "StoredFile",
    "StoredResult",
    "ToolVector",
]
