"""Agents, and the roles through which they share grants."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry import grants
from registry.actions import agents
from registry.actions.base import Actor
from registry.admin import fields, keys
from registry.admin.badges import badge, badges
from registry.admin.editing import DefinitionAdmin
from registry.admin.forms import DefinitionForm, Document, Section
from registry.definitions import AgentDefinition, RoleDefinition
from registry.models import Account, Agent, Role, Service, Tool

LEVELS = {"read": _("Read"), "write": _("Read and write"), "admin": _("Read, write and admin")}


class GrantsForm(DefinitionForm):
    tools = fields.Names(_("Tools"))
    services = fields.Names(_("Services"), _("Every tool of these services, those added later too."))

    def prepare(self) -> None:
        self.offer("tools", Tool.objects.all())
        self.offer("services", Service.objects.all())


class AgentForm(GrantsForm):
    name = fields.Text(_("Name"), _("The audit knows the agent by this name, so it stays."), "support-bot", True)
    level = fields.Choice(_("Level"), _("A tool above this level is refused, even if granted."), list(LEVELS.items()))
    roles = fields.Names(
        _("Roles"), _("It gets their grants, and has these roles when a call names no end user."), free=True
    )
    user_roles = fields.Names(
        _("End users' roles"), _("The roles that it may claim for an end user. Type one and press Enter."), free=True
    )
    discovery = fields.Choice(
        _("Tool list"),
        _("With more than a few dozen tools, a model chooses better from the results of a search."),
        [("all", _("All of its tools")), ("search", _("Pinned tools only; it searches for the others"))],
    )
    pinned = fields.Names(_("Pinned tools"), _("Added to the results of every search."))
    builtin_tools = fields.Switch(
        _("Built-in tools"),
        _("Lets the model read a long result, wait for an approval, and search for tools. Always on over MCP."),
    )
    rate_limit_max_calls_per_minute = fields.Number(_("Calls a minute"), example=_("No limit"))
    callback_url = fields.Text(_("Callback address"), example="https://app.example.com/reach-events")
    callback_secret = fields.Secret(
        _("Signing secret"),
        _("If there is none, one is made for you. Your own must be at least 16 random bytes in base64."),
    )
    callback_internal = fields.Switch(
        _("Internal"), _("Allows loopback and private addresses. Only a superuser can set this.")
    )

    model = Agent
    parts = ("rate_limit", "callback")
    superusers_only = ("callback_internal",)
    sections = (
        Section(_("Agent"), _("A program that sends a model's tool calls."), ("name", "level")),
        Section(_("Access"), _("It sees and calls only what is granted here."), ("tools", "services", "roles")),
        Section(_("End users"), _("For tools whose rules depend on who is asking."), ("user_roles",)),
        Section(
            _("Use"),
            _("How it finds tools, and how often it may call."),
            ("discovery", "pinned", "builtin_tools", "rate_limit_max_calls_per_minute"),
        ),
        Section(
            _("Callback"),
            _("Optional. Tells the agent's application how a held call ended."),
            ("callback_url", "callback_secret", "callback_internal"),
        ),
    )

    def blank(self) -> Document:
        return {"discovery": "all", "builtin_tools": False, "level": "read"}

    def describe(self, subject: Agent) -> Document:
        return self.blank() | agents.agent_document(subject)

    def prepare(self) -> None:
        super().prepare()
        self.offer("pinned", Tool.objects.all())
        self.offer("roles", Role.objects.all())
        self.offer("user_roles", Role.objects.all())
        self.say_stored("callback_secret", self._has_secret())

    def store(self, document: Document) -> Agent:
        callback = document["callback"]
        if not callback.get("url") and not callback.get("secret"):
            del document["callback"]
        return agents.save_agent(self.actor, AgentDefinition.parse(document))

    def _has_secret(self) -> bool:
        return bool(self.subject and self.subject.encrypted_callback_secret)


@admin.register(Agent)
class AgentAdmin(DefinitionAdmin):
    definition_form = AgentForm
    edit_template = "admin/agent.html"
    change_kinds = ("agent",)
    list_display = ["name", "level", "access", "live_keys"]
    empty_hint = _("An agent is a program that calls tools. Add one, grant it tools, and create its key.")

    def visible(self, person: Account) -> QuerySet[Agent]:
        live = Q(account__keys__revoked_at=None) & (
            Q(account__keys__expires_at=None) | Q(account__keys__expires_at__gt=timezone.now())
        )
        found = super().visible(person).select_related("account").order_by("name")
        return found.annotate(key_count=Count("account__keys", filter=live))

    def remove(self, actor: Actor, obj: Agent) -> None:
        agents.delete_agent(actor, obj)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<path:object_id>/keys/", self.keys_view, "keys"), *super().get_urls()]

    def beside_form(self, request: HttpRequest, subject: Agent) -> dict[str, Any]:
        return keys.card(subject.account, self.url("keys", subject.pk))

    def keys_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        agent = self.found(request, object_id)
        return keys.change(request, agent.account, self.url("change", agent.pk), opts=self.opts, original=agent)

    @admin.display(description=_("Level"))
    def level(self, agent: Agent) -> Any:
        return LEVELS[agent.settings.get("level", "read")]

    @admin.display(description=_("Access"))
    def access(self, agent: Agent) -> str:
        roles = Role.objects.filter(group__user=agent.account).values_list("name", flat=True)
        return badges([*roles, *_granted(agent.account)])

    @admin.display(description=_("Keys in use"))
    def live_keys(self, agent: Any) -> Any:
        return agent.key_count or badge(_("No key"), "warn")


class RoleForm(GrantsForm):
    name = fields.Text(_("Name"), _("Tools' permissions refer to the role by this name, so it stays."), "support", True)

    model = Role
    sections = (
        Section(_("Role"), _("Give it to agents on their own pages."), ("name",)),
        Section(_("Access"), _("Every agent with this role may call these."), ("tools", "services")),
    )

    def describe(self, subject: Role) -> Document:
        return agents.role_document(subject)

    def store(self, document: Document) -> Role:
        return agents.save_role(self.actor, RoleDefinition.parse(document))


@admin.register(Role)
class RoleAdmin(DefinitionAdmin):
    definition_form = RoleForm
    change_kinds = ("role",)
    list_display = ["name", "access", "holders"]
    list_select_related = ["group"]
    empty_hint = _("A role lets several agents share the same grants. With one agent, grant it tools directly.")

    def remove(self, actor: Actor, obj: Role) -> None:
        agents.delete_role(actor, obj)

    @admin.display(description=_("Access"))
    def access(self, role: Role) -> str:
        return badges(_granted(role.group))

    @admin.display(description=_("Agents"))
    def holders(self, role: Role) -> str:
        return badges(Agent.objects.filter(account__groups=role.group))


def _granted(holder: grants.Holder) -> list[str]:
    return [*(f"{name} / *" for name in grants.names(holder, "call_service")), *grants.names(holder, "call_tool")]
