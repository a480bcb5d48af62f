"""All that the page of one call shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from audit.models import ChangeLog, ConversationLog
from gateway.approvals import reviewers
from gateway.compiled import compiled
from gateway.ledger import routes
from gateway.review import exact, queues
from reach.arguments import BadArguments
from registry import access
from registry.catalog import LiveTool
from registry.definitions import ToolDefinition
from registry.models import Team

CONVERSATION_EVENTS = 40

# A label and a tone.
_ORIGINS = {
    "user": (gettext_lazy("Said by the user"), "good"),
    "result": (gettext_lazy("From a tool's result"), "info"),
    "model": (gettext_lazy("Written by the model"), "warn"),
}
_INJECTED = (gettext_lazy("Set by the gateway"), "plain")
_ABSENT = object()


@dataclass
class Case(queues.Row):
    # The tool as it is now, if it still exists.
    tool: LiveTool | None = None

    @cached_property
    def is_readable(self) -> bool:
        """Whoever else is in the tenant learns how the call stands, and nothing of its content."""
        return queues.readable(self.person).filter(pk=self.entry.pk).exists()

    @cached_property
    def request(self) -> dict[str, Any]:
        return self.entry.request

    @property
    def definition(self) -> ToolDefinition | None:
        return self.entry.revision.definition if self.entry.revision else None

    @cached_property
    def obstacle(self) -> str:
        """Why this person cannot decide a call that waits for someone."""
        if not (self.is_pending or self.is_unknown):
            return ""
        if self.is_pending and self.entry.approver == "user":
            return _("Only the end user can confirm this call, in their own application.")
        if not self.person.is_reviewer:
            return _("You do not have the reviewer role. An operator can give it to you.")
        if not self.is_readable:
            return _("Only members of these groups review this tool: %(groups)s.") % {"groups": self.groups}
        return _("You asked for this call, so someone else must decide it.") if self.is_own else ""

    @property
    def groups(self) -> str:
        teams = Team.objects.filter(group__in=reviewers.reviewing_groups(self.entry))
        return ", ".join(teams.values_list("name", flat=True))

    @property
    def quorum(self) -> int:
        raised = self.tool.definition.approval.quorum if self.tool and self.is_pending else 0
        return max(self.entry.quorum, raised)

    @cached_property
    def waiting_for(self) -> list[str]:
        done = {each.person_id for each in self.approvals if self.is_pending}
        return [person.username for person in reviewers.reviewers_of(self.entry) if person.pk not in done]

    @property
    def lacks_reviewers(self) -> bool:
        if self.is_unknown:
            return not self.waiting_for
        return len(self.approvals) + len(self.waiting_for) < self.quorum

    @property
    def is_last_approval(self) -> bool:
        return len(self.approvals) + 1 >= self.quorum

    @property
    def in_audit(self) -> bool:
        owns = access.editable_tools(self.person).filter(pk=self.entry.tool_id or 0)
        return self.person.is_staff and (access.reads_audit(self.person) or owns.exists())

    @property
    def risks(self) -> list[tuple[str, str]]:
        if not self.entry.is_write:
            return [(_("Only reads"), "plain")]
        risks = [(_("Changes data"), "warn")]
        if definition := self.definition:
            if not definition.may_repeat:
                risks.append((_("Not safe to repeat"), "warn"))
            if definition.permission.level == "admin":
                risks.append((_("Admin level"), "bad"))
        return risks

    @property
    def condition(self) -> str:
        required = self.definition and self.entry.approver and self.definition.confirmation_required
        return required if isinstance(required, str) else ""

    @property
    def arguments(self) -> list[dict[str, Any]]:
        given, definition = self.request["arguments"], self.definition
        properties = definition.parameters.get("properties", {}) if definition else {}
        names = dict.fromkeys([*(name for name in properties if name in given), *given])
        return [self._argument(name, given[name], properties.get(name)) for name in names]

    def _argument(self, name: str, value: Any, schema: Any) -> dict[str, Any]:
        schema, definition = schema if isinstance(schema, dict) else {}, self.definition
        origin = _ORIGINS.get((self.request.get("provenance") or {}).get(name, ""))
        return {
            "name": name,
            "label": str(schema.get("title", "")),
            "description": str(schema.get("description", "")),
            "value": value,
            "kind": _kind(value),
            "origin": _INJECTED if definition and name in definition.inject else origin,
            "is_sensitive": bool(definition and name in definition.sensitive),
            "hides": exact.hides_something([name, value]),
        }

    @cached_property
    def destination(self) -> str:
        """Empty if the tool or its service has changed since, and it could only be guessed."""
        if not self.tool or not self._is_unchanged(self.tool):
            return ""
        try:
            return compiled(self.tool).runner.prepare(self.request["arguments"]).describe()
        except BadArguments:
            return ""

    def _is_unchanged(self, tool: LiveTool) -> bool:
        entry = self.entry
        if entry.route_digest:
            return routes.route_digest(tool) == entry.route_digest
        edits = ChangeLog.objects.filter(
            tenant=self.person.tenant.name,
            kind=ChangeLog.Kind.SERVICE,
            name=tool.service.definition.name if tool.service else "",
            at__gte=entry.created_at,
        )
        return tool.revision_id == entry.revision_id and not edits.exists()

    @property
    def can_preview(self) -> bool:
        """Only while there is something to decide: an old call is not a lasting way to read the service."""
        is_open = self.is_pending or self.is_unknown
        return bool(is_open and self.entry.route_digest and self.tool and self.tool.definition.approval.preview)

    @property
    def preview_then(self) -> list[dict[str, Any]]:
        then = self.request.get("preview")
        return [] if then is None else compared(then, then)

    @cached_property
    def conversation(self) -> list[ConversationLog]:
        entry = self.entry
        if not entry.session_id:
            return []
        events = ConversationLog.objects.filter(
            tenant=self.person.tenant.name,
            session_id=entry.session_id,
            agent=entry.agent_name,
            user_id__in=["", entry.user_id],
        )
        if entry.ended_at:
            events = events.filter(at__lte=entry.ended_at)
        return list(events.order_by("-pk")[:CONVERSATION_EVENTS])[::-1]

    @property
    def conversation_is_cut(self) -> bool:
        return len(self.conversation) == CONVERSATION_EVENTS

    @property
    def version(self) -> str:
        # The user may go on talking, and take the request back.
        last_event = self.conversation[-1].pk if self.is_readable and self.conversation else 0
        return f"{super().version}-{self.quorum}-{last_event}"


def compared(then: Any, now: Any) -> list[dict[str, Any]]:
    """A preview as rows, each with what it was when the call was asked for."""
    before, after = (each if isinstance(each, dict) and each else {"": each} for each in (then, now))
    return [
        {
            "name": name,
            "value": after.get(name),
            "is_gone": name not in after,
            "changed": then is not None and before.get(name, _ABSENT) != after.get(name, _ABSENT),
            "was": before.get(name),
            "is_new": name not in before,
        }
        for name in (after if then is None else after | before)
    ]


def _kind(value: Any) -> str:
    """The text "5" and the number 5 would otherwise look alike."""
    if isinstance(value, str):
        return _("text") if value else _("empty text")
    kinds = {bool: _("yes or no"), int: _("number"), float: _("number"), list: _("list"), dict: _("object")}
    return kinds.get(type(value), _("no value"))
