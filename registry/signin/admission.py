"""From what the provider says of someone to their account here. The provider decides roles at every sign-in."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from django.conf import settings
from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry.actions import people
from registry.actions.base import Actor, changing
from registry.actions.tenants import ensure_tenant
from registry.definitions.base import Label, Part
from registry.definitions.documents import DEFAULT_TENANT
from registry.errors import NotAllowed
from registry.models import Account, Tenant

Claims = Mapping[str, Any]


class Grant(Part):
    """What membership of one of the provider's groups gives."""

    roles: list[Literal["operator", "owner", "reviewer", "auditor"]] = []
    groups: list[Label] = []
    tenant: Label = DEFAULT_TENANT


class Provider(Actor):
    @property
    def name(self) -> str:
        return "sso:provider"


def mapping() -> dict[str, Grant]:
    """Raises Invalid."""
    return {group: Grant.parse(given) for group, given in settings.REACH_OIDC_GROUPS.items()}


def admit(claims: Claims) -> Account:
    """Raises NotAllowed or Invalid, with a sentence for the person."""
    identity = hashlib.sha256(json.dumps([claims["iss"], claims["sub"]]).encode()).hexdigest()
    held = claims.get(settings.REACH_OIDC_GROUPS_CLAIM) or []
    grants = [grant for group, grant in mapping().items() if group in (held if isinstance(held, list) else [held])]
    with changing():
        if person := Account.objects.filter(sso_identity=identity).first():
            person = _update(person, claims, [grant for grant in grants if grant.tenant == person.tenant.name])
        elif any(grant.roles for grant in grants):
            person = _add(identity, claims, grants)
    # Outside the transaction: that someone has lost their roles must be kept.
    if not person or not person.roles:
        raise NotAllowed(_("None of your company groups has a role here. Ask an operator for access."))
    if not person.is_active:
        raise NotAllowed(_("Your account here was deactivated."))
    return person


def _add(identity: str, claims: Claims, grants: list[Grant]) -> Account:
    tenant, *others = {grant.tenant for grant in grants}
    if others:
        raise NotAllowed(_("Your company groups belong to several tenants, and a person can be in only one."))
    given = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    name = re.sub(r"[^\w.@+-]", "-", Account.normalize_username(str(given)))[:150]
    # Never joined to an account by name or address: at many providers people choose those themselves.
    if Account.objects.filter(username__iexact=name).exists():
        raise NotAllowed(_("Another account here is named “%s”. Ask an operator to rename it.") % name)
    definition = people.PersonDefinition.parse({"username": name, **_said(claims, grants, [])})
    person = people.save_person(_provider(ensure_tenant(tenant)), definition)
    person.sso_identity = identity
    person.save(update_fields=["sso_identity"])
    return person


def _update(person: Account, claims: Claims, grants: list[Grant]) -> Account:
    document = people.person_document(person)
    mapped = {name for grant in mapping().values() if grant.tenant == person.tenant.name for name in grant.groups}
    document |= _said(claims, grants, [name for name in document["groups"] if name not in mapped])
    actor = _provider(person.tenant)
    person = people.save_person(actor, people.PersonDefinition.parse(document), person)
    if not person.roles:
        people.end_access(actor, person)
    return person


def _said(claims: Claims, grants: list[Grant], local_groups: list[str]) -> dict[str, Any]:
    said: dict[str, Any] = {
        "roles": sorted({role for grant in grants for role in grant.roles}),
        "groups": sorted({*local_groups, *(name for grant in grants for name in grant.groups)}),
    }
    # No faulty claim may stand in the way of taking access away.
    if not said["roles"]:
        return said
    said["email"] = claims.get("email") or ""
    if claim := settings.REACH_OIDC_USER_ID_CLAIM:
        # Without it they could approve their own requests.
        if claims.get(claim) in (None, ""):
            raise NotAllowed(_("The sign-in service did not say your “%s”. Tell an operator.") % claim)
        said["end_user_id"] = str(claims[claim])
    return said


def _provider(tenant: Tenant) -> Actor:
    return Provider(tenant, ChangeLog.Source.SIGN_IN)
