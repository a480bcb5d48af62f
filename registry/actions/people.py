from collections.abc import Iterable
from typing import Any, Literal

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import Field

from audit.models import ChangeLog
from registry import grants
from registry.actions.base import Actor, by_names, changing, record
from registry.actions.groups import ensure_group
from registry.actions.keys import revoke_key
from registry.definitions.base import Label, Name, Part, Text
from registry.errors import Fault, Invalid, invalid
from registry.models import Account, Service, Team, Tool
from registry.models.accounts import PERSON_ROLES


class PersonDefinition(Part):
    username: Text
    email: Text = ""
    roles: list[Literal["operator", "owner", "reviewer", "auditor"]] = []
    superuser: bool = False
    active: bool = True
    end_user_id: Text = ""
    groups: list[Label] = []
    # What the person owns.
    tools: list[Name] = []
    services: list[Label] = []
    password: str | None = Field(None, exclude=True, repr=False)


class TeamDefinition(Part):
    name: Label
    members: list[Text] = []
    # What its members own.
    tools: list[Name] = []
    services: list[Label] = []


@changing()
def save_person(actor: Actor, definition: PersonDefinition, person: Account | None = None) -> Account:
    """Adds a person, or replaces what is said of `person`. With no password given, the stored one stays."""
    actor.must_operate(person)
    if definition.superuser or (person and person.is_superuser):
        actor.must_be_superuser(_("Only a superuser may add or change a superuser."))
    person = Account.objects.get(pk=person.pk, is_agent=False) if person else None
    before = person_document(person) if person else None
    person = person or Account(tenant=actor.tenant)
    _fill(person, definition)
    if person == actor.person and not (person.is_active and person.operates):
        raise invalid("", _("You would lock yourself out. Ask another operator to make this change."))
    person.save()
    person.groups.set([ensure_group(actor, Team, name).group for name in definition.groups])
    _own(actor, person, definition.tools, definition.services)
    after = person_document(person) | ({"password": "replaced"} if definition.password and before else {})
    record(actor, ChangeLog.Kind.PERSON, person.username, before, after)
    if before and before["active"] and not person.is_active:
        end_access(actor, person)
    return person


@changing()
def end_access(actor: Actor, person: Account) -> None:
    """For good: making the person active again brings back no session and no key."""
    actor.must_operate(person)
    person.session_epoch += 1
    person.save(update_fields=["session_epoch"])
    for key in person.keys.filter(revoked_at=None):
        revoke_key(actor, key)


def change_own_password(actor: Actor, current: str, password: str) -> Account:
    person = actor.person
    if not person or not person.check_password(current):
        raise invalid("current", _("This is not your current password."))
    return reset_password(person, password, actor.source)


def reset_password(person: Account, password: str, source: ChangeLog.Source = ChangeLog.Source.SIGN_IN) -> Account:
    """For a person who has proved who they are."""
    _set_password(person, password)
    with changing():
        person.save(update_fields=["password"])
        # A superuser may be working in another tenant than their own.
        at_home = Actor.of(Account.objects.get(pk=person.pk), source)
        record(at_home, ChangeLog.Kind.PERSON, person.username, {}, {"password": "replaced"})
    return person


@changing()
def save_team(actor: Actor, definition: TeamDefinition) -> Team:
    actor.must_operate()
    team = ensure_group(actor, Team, definition.name)
    before = team_document(team)
    people = Account.objects.filter(tenant=actor.tenant, is_agent=False)
    team.group.user_set.set(by_names(people, definition.members, "members", "username"))
    _own(actor, team.group, definition.tools, definition.services)
    record(actor, ChangeLog.Kind.TEAM, team.name, before, team_document(team))
    return team


@changing()
def delete_team(actor: Actor, team: Team) -> None:
    actor.must_operate(team)
    if reviewed := grants.names(team.group, "review_tool"):
        raise invalid("", _("The group still reviews these tools: %s") % ", ".join(reviewed[:10]))
    if channels := list(team.channel_set.values_list("name", flat=True)[:10]):
        raise invalid("", _("The group still has these notification channels: %s") % ", ".join(channels))
    record(actor, ChangeLog.Kind.TEAM, team.name, team_document(team), None)
    team.group.delete()


def person_document(person: Account) -> dict[str, Any]:
    return {
        "username": person.username,
        "email": person.email,
        "roles": person.roles,
        "superuser": person.is_superuser,
        "active": person.is_active,
        "end_user_id": person.end_user_id,
        "groups": list(Team.objects.filter(group__user=person).values_list("name", flat=True)),
        **_owned(person),
    }


def team_document(team: Team) -> dict[str, Any]:
    return {
        "name": team.name,
        "members": list(team.group.user_set.values_list("username", flat=True)),
        **_owned(team.group),
    }


def _fill(person: Account, definition: PersonDefinition) -> None:
    person.username, person.email = definition.username, definition.email
    person.end_user_id, person.is_active = definition.end_user_id.strip(), definition.active
    for role in PERSON_ROLES:
        setattr(person, f"is_{role}", role in definition.roles)
    person.is_superuser = definition.superuser
    person.is_staff = definition.superuser or bool(set(definition.roles) - {"reviewer"})
    try:
        person.full_clean(exclude=["password"])
    except ValidationError as error:
        raise Invalid(*(Fault(key, text) for key, texts in error.message_dict.items() for text in texts)) from None
    if definition.password:
        _set_password(person, definition.password)
    elif not person.password:
        person.set_unusable_password()


def _set_password(person: Account, password: str) -> None:
    if person.sso_identity:
        raise invalid("password", _("This person uses company sign-in, and so has no password here."))
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise Invalid(*(Fault("password", text) for text in error.messages)) from None
    person.set_password(password)


def _owned(holder: grants.Holder) -> dict[str, Any]:
    return {"tools": grants.names(holder, "own_tool"), "services": grants.names(holder, "own_service")}


def _own(actor: Actor, holder: grants.Holder, tools: Iterable[str], services: Iterable[str]) -> None:
    grants.replace(holder, "own_tool", by_names(Tool.objects.filter(tenant=actor.tenant), tools, "tools"))
    grants.replace(holder, "own_service", by_names(Service.objects.filter(tenant=actor.tenant), services, "services"))
