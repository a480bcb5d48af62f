"""People, and the groups in which they own or review tools."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from registry import grants
from registry.actions import people
from registry.actions.base import Actor
from registry.admin import fields, keys
from registry.admin.badges import badge, badges
from registry.admin.editing import DefinitionAdmin
from registry.admin.forms import DefinitionForm, Document, Section
from registry.models import Account, Service, Team, Tool
from registry.models.accounts import PERSON_ROLES


def _column(name: str) -> tuple[Any, Any]:
    field: Any = Account._meta.get_field(name)
    return capfirst(field.verbose_name), field.help_text


class OwningForm(DefinitionForm):
    services = fields.Names(_("Services"), _("May build tools on these, and change all of their tools."))
    tools = fields.Names(_("Tools"), _("May change these."))

    def prepare(self) -> None:
        self.offer("tools", Tool.objects.all())
        self.offer("services", Service.objects.all())


class PersonForm(OwningForm):
    username = fields.Text(_("User name"), required=True)
    email = fields.Text(_("E-mail address"))
    password = fields.Secret(_("Password"), _("Without one, the person cannot sign in."), strip=False)
    active = fields.Switch(_("Active"), _("Turn this off to end their sessions and revoke their keys."))
    operator = fields.Switch(*_column("is_operator"))
    owner = fields.Switch(*_column("is_owner"))
    reviewer = fields.Switch(*_column("is_reviewer"))
    auditor = fields.Switch(*_column("is_auditor"))
    superuser = fields.Switch(_("Superuser"), _("Manages every tenant. Only a superuser can set this."))
    groups = fields.Names(_("Groups"), _("Choose one, or type a new name and press Enter."), free=True)
    end_user_id = fields.Text(*_column("end_user_id"))

    model = Account
    superusers_only = ("superuser",)
    sections = (
        Section(
            _("Sign-in"),
            _("People are deactivated and never deleted, so that their names in the audit stay theirs."),
            ("username", "email", "password", "active"),
        ),
        Section(_("Roles"), _("A person can have several."), (*PERSON_ROLES, "superuser")),
        Section(_("Reviewing"), _("A tool can name the groups that review its calls."), ("groups", "end_user_id")),
        Section(_("Ownership"), _("For owners. They also get what their groups own."), ("services", "tools")),
    )

    def blank(self) -> Document:
        return {"active": True}

    def describe(self, subject: Account) -> Document:
        document = people.person_document(subject)
        return dict.fromkeys(document.pop("roles"), True) | document

    def prepare(self) -> None:
        super().prepare()
        self.offer("groups", Team.objects.all())
        self.say_stored("password", bool(self.subject and self.subject.has_usable_password()))
        if self.subject and self.subject.sso_identity:
            self.fields["password"].disabled = True
            self.fields["password"].help_text = _(
                "This person uses company sign-in, which sets their roles and e-mail address each time."
            )

    def store(self, document: Document) -> Account:
        document["roles"] = [role for role in PERSON_ROLES if document.pop(role, False)]
        return people.save_person(self.actor, people.PersonDefinition.parse(document), self.subject)


@admin.register(Account)
class PersonAdmin(DefinitionAdmin):
    definition_form = PersonForm
    edit_template = "admin/person.html"
    change_kinds = ("person",)
    search_fields = ["username", "email", "end_user_id"]
    list_display = ["user_name", "roles", "teams", "state", "last_login"]

    def visible(self, person: Account) -> QuerySet[Account]:
        return super().visible(person).filter(is_agent=False)

    def may_change(self, person: Account, obj: Account | None = None) -> bool:
        return person.is_superuser if obj and obj.is_superuser else person.operates

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<path:object_id>/keys/", self.keys_view, "keys"), *super().get_urls()]

    def beside_form(self, request: HttpRequest, subject: Account) -> dict[str, Any]:
        return keys.card(subject, reverse("own_keys") if subject == request.user else self.url("keys", subject.pk))

    def keys_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.found(request, object_id)
        return keys.change(request, person, self.url("change", person.pk))

    @admin.display(description=_("User name"), ordering="username")
    def user_name(self, person: Account) -> str:
        return person.username

    @admin.display(description=_("Roles"))
    def roles(self, person: Account) -> str:
        names = [_column(f"is_{role}")[0] for role in person.roles]
        return badges([_("Superuser"), *names] if person.is_superuser else names)

    @admin.display(description=_("Groups"))
    def teams(self, person: Account) -> str:
        return badges(Team.objects.filter(group__user=person))

    @admin.display(description=_("State"), ordering="is_active")
    def state(self, person: Account) -> str:
        if not person.is_active:
            return badge(_("Deactivated"))
        return badge(_("Active"), "good") if person.has_usable_password() else badge(_("No password"), "warn")


class TeamForm(OwningForm):
    name = fields.Text(_("Name"), _("Tools name their reviewers by this name, so it stays."), "finance", True)
    members = fields.Names(_("Members"))

    model = Team
    sections = (
        Section(_("Group"), _("People who own or review tools together."), ("name", "members")),
        Section(_("Ownership"), _("For members who have the owner role."), ("services", "tools")),
    )

    def describe(self, subject: Team) -> Document:
        return people.team_document(subject)

    def prepare(self) -> None:
        super().prepare()
        self.offer("members", Account.objects.filter(is_agent=False), "username")

    def store(self, document: Document) -> Team:
        return people.save_team(self.actor, people.TeamDefinition.parse(document))


@admin.register(Team)
class TeamAdmin(DefinitionAdmin):
    definition_form = TeamForm
    change_kinds = ("team",)
    list_display = ["name", "members", "owns", "reviews"]
    list_select_related = ["group"]
    empty_hint = _("Add a group, such as finance, so that a tool can send its risky calls to the right reviewers.")

    def remove(self, actor: Actor, obj: Team) -> None:
        people.delete_team(actor, obj)

    @admin.display(description=_("Members"))
    def members(self, team: Team) -> str:
        return badges(team.group.user_set.all())

    @admin.display(description=_("Owns"))
    def owns(self, team: Team) -> str:
        return badges([*grants.names(team.group, "own_service"), *grants.names(team.group, "own_tool")])

    @admin.display(description=_("Reviews"))
    def reviews(self, team: Team) -> str:
        return badges(grants.names(team.group, "review_tool"))
