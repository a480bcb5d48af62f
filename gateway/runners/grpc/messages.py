"""JSON to a method's request, and its response to JSON."""

from typing import Any

from django.conf import settings
from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError, EncodeError, Message

from gateway.runners.base import Answered, Verdict
from gateway.runners.scrubbing import Scrubber
from reach import strict_json
from reach.arguments import BadArguments
from reach.arguments.problems import Problem
from registry.protobuf.descriptors import Descriptors


class Messages:
    def __init__(self, descriptors: Descriptors, name: str) -> None:
        """Raises Unusable."""
        method, self._pool = descriptors.method(name), descriptors.pool
        self._request = message_factory.GetMessageClass(method.input_type)
        self._response = message_factory.GetMessageClass(method.output_type)

    def encode(self, arguments: dict[str, Any]) -> bytes:
        """Raises BadArguments, in words of its own: protobuf's quote the value, which may be sensitive."""
        if (request := self._parsed(arguments)) is None:
            alone = [name for name, value in arguments.items() if self._parsed({name: value}) is None]
            problems = [Problem(name, "Does not fit this field of the service's request.") for name in alone]
            raise BadArguments(problems or [Problem("", "Some of these arguments exclude each other. Give only one.")])
        try:
            return request.SerializeToString()
        except EncodeError:
            missing = request.FindInitializationErrors()
            raise BadArguments([Problem(name, "Is required.") for name in missing]) from None

    def answer(self, reply: bytes, scrubber: Scrubber) -> Answered:
        try:
            data = json_format.MessageToDict(
                self._response.FromString(reply),
                # Left out, a count of 0 or a false would look like no answer.
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=self._pool,
            )
        except (DecodeError, json_format.Error, TypeError, ValueError):
            return Answered(Verdict.UNCLEAR, "", reason="The reply does not fit the service's descriptors.")
        if strict_json.deeper_than(data, settings.REACH_MAX_JSON_DEPTH):
            return Answered(Verdict.UNCLEAR, "", reason="The reply is nested too deeply to be used.")
        return Answered(Verdict.OK, "200", scrubber.scrub(data))

    def _parsed(self, arguments: dict[str, Any]) -> Message | None:
        try:
            return json_format.ParseDict(arguments, self._request(), descriptor_pool=self._pool)
        except (json_format.Error, OverflowError):
            return None
