import base64
import binascii
import secrets
import uuid
from typing import Any

from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry import encryption, grants
from registry.actions.base import Actor, by_names, changing, record
from registry.actions.groups import ensure_group
from registry.definitions import AgentDefinition, RoleDefinition
from registry.definitions.agents import Callback, Grants
from registry.errors import invalid
from registry.models import Account, Agent, Role, Service, Tool

MIN_CALLBACK_SECRET_BYTES = 16


@changing()
def save_agent(actor: Actor, definition: AgentDefinition) -> Agent:
    """Creates or replaces the agent of this name. Its keys stay."""
    actor.must_operate()
    agent = Agent.objects.filter(tenant=actor.tenant, name=definition.name).first()
    before = agent_document(agent) if agent else None
    agent = agent or Agent(tenant=actor.tenant, name=definition.name, account=_new_account(actor))
    secret_replaced = _set_callback_secret(actor, agent, definition.callback)
    by_names(Tool.objects.filter(tenant=actor.tenant), definition.pinned, "pinned")
    rows = ("name", "roles", "tools", "services")
    agent.settings = {key: value for key, value in definition.dump().items() if key not in rows}
    agent.save()
    agent.account.groups.set([ensure_group(actor, Role, name).group for name in definition.roles])
    _grant(actor, agent.account, definition)
    after = agent_document(agent) | ({"callback_secret": "replaced"} if secret_replaced and before else {})
    record(actor, ChangeLog.Kind.AGENT, agent.name, before, after)
    return agent


@changing()
def reveal_callback_secret(actor: Actor, agent: Agent) -> str:
    actor.must_operate(agent)
    try:
        secret = encryption.decrypt(agent.encrypted_callback_secret)
    except encryption.Undecryptable:
        secret = ""
    if not secret:
        raise invalid("callback.secret", _("This agent has no signing secret that can be read. Give it a new one."))
    record(actor, ChangeLog.Kind.AGENT, agent.name, {}, {"callback_secret": "shown"})
    return secret


@changing()
def delete_agent(actor: Actor, agent: Agent) -> None:
    actor.must_operate(agent)
    record(actor, ChangeLog.Kind.AGENT, agent.name, agent_document(agent), None)
    agent.account.delete()


@changing()
def save_role(actor: Actor, definition: RoleDefinition) -> Role:
    actor.must_operate()
    role = ensure_group(actor, Role, definition.name)
    before = role_document(role)
    _grant(actor, role.group, definition)
    record(actor, ChangeLog.Kind.ROLE, role.name, before, role_document(role))
    return role


@changing()
def delete_role(actor: Actor, role: Role) -> None:
    actor.must_operate(role)
    record(actor, ChangeLog.Kind.ROLE, role.name, role_document(role), None)
    role.group.delete()


def agent_document(agent: Agent) -> dict[str, Any]:
    roles = list(Role.objects.filter(group__user=agent.account).values_list("name", flat=True))
    # A pinned tool may have been deleted since.
    pinned = agent.settings.get("pinned", [])
    present = set(Tool.objects.filter(tenant_id=agent.tenant_id, name__in=pinned).values_list("name", flat=True))
    given = {
        "name": agent.name,
        **agent.settings,
        "roles": roles,
        "pinned": [name for name in pinned if name in present],
    }
    return AgentDefinition.model_validate(given | _granted(agent.account)).dump()


def role_document(role: Role) -> dict[str, Any]:
    return RoleDefinition.model_validate({"name": role.name} | _granted(role.group)).dump()


def _granted(holder: grants.Holder) -> dict[str, Any]:
    return {"tools": grants.names(holder, "call_tool"), "services": grants.names(holder, "call_service")}


def _grant(actor: Actor, holder: grants.Holder, definition: Grants) -> None:
    tools = by_names(Tool.objects.filter(tenant=actor.tenant), definition.tools, "tools")
    services = by_names(Service.objects.filter(tenant=actor.tenant), definition.services, "services")
    grants.replace(holder, "call_tool", tools)
    grants.replace(holder, "call_service", services)


def _new_account(actor: Actor) -> Account:
    return Account.objects.create_user(f"agent:{uuid.uuid4().hex}", tenant=actor.tenant, is_agent=True)


def _set_callback_secret(actor: Actor, agent: Agent, callback: Callback | None) -> bool:
    """Whether it changed."""
    if not callback:
        return False
    if callback.internal and callback.dump() != agent.settings.get("callback"):
        actor.must_be_superuser(_("Only a superuser may send callbacks to an internal address."))
    if not callback.secret and not agent.encrypted_callback_secret:
        agent.encrypted_callback_secret = encryption.encrypt(
            f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        )
    if not callback.secret or encryption.holds(agent.encrypted_callback_secret, callback.secret):
        return False
    try:
        size = len(base64.b64decode(callback.secret.removeprefix("whsec_"), validate=True))
    except (binascii.Error, ValueError):
        size = 0
    if size < MIN_CALLBACK_SECRET_BYTES:
        raise invalid(
            "callback.secret", _("Give at least 16 random bytes in base64, as `openssl rand -base64 32` prints.")
        )
    agent.encrypted_callback_secret = encryption.encrypt(callback.secret)
    return True
