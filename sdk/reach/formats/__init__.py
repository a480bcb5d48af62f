"""Tool lists, calls and result messages as each provider writes them."""

from reach.formats.calls import BadMessage, ProviderCall, calls_in
from reach.formats.results import result_messages
from reach.formats.tools import FORMATS, Format, Offer, tool_entry, tool_list

__all__ = [
    "FORMATS",
    "BadMessage",
    "Format",
    "Offer",
    "ProviderCall",
    "calls_in",
    "result_messages",
    "tool_entry",
    "tool_list",
]
