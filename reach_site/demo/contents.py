"""Puts the demo into the registry. It only adds: whatever a person made or edited stays as it is."""

import itertools
import json
import secrets
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from registry import encryption
from registry.actions.apply import apply
from registry.actions.base import Actor, changing
from registry.actions.cases import save_case
from registry.actions.keys import create_key
from registry.actions.people import PersonDefinition, save_person
from registry.actions.tenants import ensure_tenant
from registry.definitions.cases import parse_cases
from registry.definitions.documents import DEFAULT_TENANT, parse_document
from registry.management.base import read_file
from registry.models import Account, Agent, Key, Service, Tenant, Tool

DEFINITIONS = Path(__file__).with_name("shop.yaml")
CASES = Path(__file__).with_name("cases.yaml")
SERVICE, AGENT = "shop", "demo-agent"
PEOPLE: dict[str, dict[str, Any]] = {
    "operator": {"superuser": True},
    "owner": {"services": [SERVICE]},
    "reviewer": {"groups": ["finance"]},
}


@dataclass
class Demo:
    """What the registry cannot show again. It is kept encrypted, so that lines printed earlier go on working."""

    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    key: str = ""
    # A user name and a password for each role.
    logins: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def stored_key(self) -> Key | None:
        return Key.objects.filter(digest=Key.digest_of(self.key)).first()

    @property
    def service(self) -> Service | None:
        """Known by its secret, not its name: once it has been pointed at a real shop it is no longer the demo's."""
        key = self.stored_key
        service = key and Service.objects.filter(tenant=key.account.tenant, name=SERVICE).first()
        return service if service and encryption.holds(service.encrypted_secret, self.token) else None


def recall() -> Demo:
    """The demo of an earlier run if the registry still holds it, or else a new one."""
    try:
        demo = Demo(**json.loads(encryption.decrypt(_memory().read_text()) or "{}"))
    except (FileNotFoundError, encryption.Undecryptable):
        return Demo()
    return demo if demo.service else Demo()


@changing()
def install(demo: Demo, shop_url: str) -> Tenant:
    """Adds what is missing, and fills in the key and the logins."""
    service, key = demo.service, demo.stored_key
    actor = Actor.command_line(service.tenant if service else _unused_tenant())
    _apply(actor.tenant, service, {"SHOP_URL": shop_url, "SHOP_TOKEN": demo.token})
    if not key or key.revoked_at or (key.expires_at and key.expires_at <= timezone.now()):
        demo.key = create_key(actor, Agent.objects.get(tenant=actor.tenant, name=AGENT).account)
    for role in PEOPLE:
        if role not in demo.logins or not Account.objects.filter(username=demo.logins[role][0]).exists():
            demo.logins[role] = _add_person(actor, role)
    _memory().write_text(encryption.encrypt(json.dumps(asdict(demo))))
    return actor.tenant


def _apply(tenant: Tenant, service: Service | None, environment: dict[str, str]) -> None:
    given = read_file(DEFINITIONS) | {"tenant": tenant.name}
    if not service:
        document = parse_document(given, environment, strict=True)
        apply(document)
        for case in parse_cases(read_file(CASES), {tool.name: tool for tool in document.tools}):
            save_case(Actor.command_line(tenant), case)
        return
    moved = service.definition.dump()
    moved["base_url"] = environment["SHOP_URL"]
    moved["auth"] |= {"secret": environment["SHOP_TOKEN"]}
    document = parse_document(given | {"services": [moved], "agents": []}, environment)
    present = set(Tool.objects.filter(tenant=tenant).values_list("name", flat=True))
    apply(replace(document, tools=[tool for tool in document.tools if tool.name not in present]))


def _unused_tenant() -> Tenant:
    """In a tenant that is in use, the demo's logins could change real tools and approve real calls."""
    tenant = ensure_tenant(DEFAULT_TENANT)
    if any(model.objects.filter(tenant=tenant).exists() for model in (Service, Tool, Account)):
        return ensure_tenant(_free_name(Tenant.objects.all(), "name", "demo"))
    return tenant


def _add_person(actor: Actor, role: str) -> tuple[str, str]:
    name, password = _free_name(Account.objects.all(), "username", f"demo-{role}"), secrets.token_hex(10)
    given = {"username": name, "password": password, "roles": [role], **PEOPLE[role]}
    save_person(actor, PersonDefinition.parse(given))
    return name, password


def _free_name(among: QuerySet[Any], column: str, wanted: str) -> str:
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not among.filter(**{f"{column}__iexact": name}).exists())


def _memory() -> Path:
    return Path(settings.REACH_HOME, "keys", "demo")
