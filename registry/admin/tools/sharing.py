"""The page that says who answers for a tool, and which agents may call it."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from registry import access, grants
from registry.actions import tool_access
from registry.admin.base import actor_of
from registry.admin.tools.base import ToolPages, posted_number
from registry.definitions import LEVELS, AgentDefinition
from registry.models import Account, Agent, Tool


@dataclass(frozen=True)
class AgentAccess:
    agent: Agent
    level: str
    is_direct: bool
    # Access that the tool's page cannot take away.
    by_roles: list[str]
    by_service: bool
    is_level_too_low: bool

    @property
    def level_label(self) -> str:
        return {"read": _("Read"), "write": _("Write"), "admin": pgettext("level", "Admin")}[self.level]

    @property
    def has_access(self) -> bool:
        return self.is_direct or self.by_service or bool(self.by_roles)


def agents_of(tool: Tool) -> list[AgentAccess]:
    revision = tool.published or tool.latest
    own, shared = (rows.filter(content_object=tool) for rows in grants.rows("call_tool"))
    direct = set(own.values_list("user", flat=True))
    roles = list(shared.values_list("group__user", "group__role__name"))
    own, shared = (rows.filter(content_object=revision.service_id) for rows in grants.rows("call_service"))
    by_service = {*own.values_list("user", flat=True), *shared.values_list("group__user", flat=True)}
    return [
        AgentAccess(
            agent,
            level := agent.settings.get("level", AgentDefinition.model_fields["level"].default),
            agent.account_id in direct,
            [name for account, name in roles if account == agent.account_id],
            agent.account_id in by_service,
            LEVELS.index(level) < LEVELS.index(revision.definition.level),
        )
        for agent in Agent.objects.filter(tenant_id=tool.tenant_id)
    ]


class Sharing(ToolPages):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<int:object_id>/access/", self.access_view, "access"),
            self.button("grant", self.grant),
            self.button("owner", self.name_owner),
            *super().get_urls(),
        ]

    def access_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        tool = self.found(request, object_id)
        people = {"editors": access.editors(tool), "owners": tool_access.possible_owners(actor_of(request), tool)}
        return self.tool_page(request, tool, "access", agents=agents_of(tool), **people)

    def grant(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        agent = get_object_or_404(Agent, tenant_id=tool.tenant_id, pk=posted_number(request, "agent"))
        allowed = "give" in request.POST
        done = _("“%s” was given access.") if allowed else _("The access given here to “%s” was taken away.")
        self.act(request, lambda: tool_access.set_agent_access(actor_of(request), tool, agent, allowed), done % agent)
        return redirect(self.url("access", tool.pk))

    def name_owner(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        person = get_object_or_404(Account, tenant_id=tool.tenant_id, pk=posted_number(request, "owner"))
        done = _("%s now answers for this tool.") % person
        self.act(request, lambda: tool_access.set_owner(actor_of(request), tool, person), done)
        return redirect(self.url("access", tool.pk))
