from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from audit import journal, masking
from audit.models import ConversationLog
from gateway.api.bodies import Body, read_body
from gateway.api.context import Context, Id, checked_id
from gateway.api.description import CONTEXT_HEADERS, described
from gateway.api.errors import bad_request
from gateway.api.execute import Usage
from gateway.api.views import KeyedView
from gateway.caller import Caller

MAX_EVENTS = 200


class Event(Body):
    kind: Literal["user", "model", "tool", "final"]
    content: Any = Field(description="Text, or any JSON such as a model's tool calls or an envelope.")
    model: Id | None = None
    usage: Usage | None = None
    call_id: Annotated[str, Field(max_length=36)] | None = Field(None, description="The call that a tool result is of.")
    duration_ms: Annotated[float, Field(ge=0, le=1e12)] | None = None


class Events(Body):
    events: Annotated[list[Event], Field(min_length=1, max_length=MAX_EVENTS)]
    context: Context | None = None


class Recorded(BaseModel):
    recorded: int


class EventsView(KeyedView):
    @described(
        "log_conversation",
        "Append events to a conversation's log",
        Recorded,
        body=Events,
        parameters=CONTEXT_HEADERS,
        examples={"A question": {"events": [{"kind": "user", "content": "Where is order DD2024001?"}]}},
    )
    def post(self, request: Request, session_id: str) -> Response:
        body = read_body(request, Events)
        caller = self.caller(body.context)
        try:
            checked_id(session_id)
        except ValueError as error:
            raise bad_request(f"session_id: {error}.") from None
        if caller.session_id not in ("", session_id):
            raise bad_request("The session in the address disagrees with the context.", "context_mismatch")
        journal.append(ConversationLog, *(_row(caller, event) | {"session_id": session_id} for event in body.events))
        return Response({"recorded": len(body.events)})


def _row(caller: Caller, event: Event) -> dict[str, Any]:
    content, sensitive = event.content, caller.agent.sensitive_names
    return caller.audit_columns | {
        "kind": event.kind,
        "content": masking.text(content, sensitive=sensitive)
        if isinstance(content, str)
        else masking.payload(content, sensitive),
        "model": event.model or "",
        "call_id": event.call_id or "",
        "duration_ms": event.duration_ms,
        "input_tokens": event.usage and event.usage.input_tokens,
        "output_tokens": event.usage and event.usage.output_tokens,
    }
