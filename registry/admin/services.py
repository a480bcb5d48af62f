import base64
from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.utils.translation import gettext_lazy as _

from registry.actions import services
from registry.actions.base import Actor
from registry.admin import fields
from registry.admin.badges import badge
from registry.admin.editing import DefinitionAdmin
from registry.admin.forms import DefinitionForm, Document, Section
from registry.definitions import ServiceDefinition, databases
from registry.definitions.services import AUTH_KEYS, KINDS_OF_KEYS, MAX_DESCRIPTOR_BYTES, Breaker, target_key_of
from registry.errors import invalid
from registry.models import Account, Service, Team, Tool

AUTH_TYPES = {
    "": _("None"),
    "bearer": _("Bearer token"),
    "basic": _("User name and password"),
    "header": _("Key in a header"),
    "query": _("Key in the query string"),
    "oauth2_client": _("OAuth 2 client credentials"),
}
# By field, the addresses for which the page shows it.
_ADDRESSES = {
    "descriptor_set": "^grpcs?:",
    "forget_descriptors": "^grpcs?:",
    "path_prefixes": f"^(?!({'|'.join(databases.DIALECTS)})[+:])",
    "health_path": f"^(?!(grpcs?|{'|'.join(databases.DIALECTS)})[+:])",
}
_AUTH_DETAILS = ("name", "username", "token_url", "client_id", "scope")


class ServiceForm(DefinitionForm):
    name = fields.Text(_("Name"), _("Tools refer to the service by this name, so it stays."), "shop", required=True)
    base_url = fields.Text(
        _("Base address"),
        _(
            "An HTTP API; a database, as postgresql://user:password@host/name, mysql://… or sqlite:////path; "
            "or a gRPC server, as grpc://host:port or grpcs://host:port."
        ),
        "https://shop.example.com/v1",
        required=True,
    )
    internal = fields.Switch(_("Internal"), _("Allows loopback and private addresses. Only a superuser can set this."))
    descriptor_set = fields.Upload(
        _("Descriptor set"), _("For a server without reflection: the file from protoc --descriptor_set_out.")
    )
    forget_descriptors = fields.Switch(
        _("Remove the stored descriptor set"), _("The server is then asked by reflection.")
    )
    auth_type = fields.Choice(_("Type"), choices=list(AUTH_TYPES.items()))
    auth_name = fields.Text(_("Name of the header or parameter"), example="X-Api-Key")
    auth_username = fields.Text(_("User name"))
    auth_token_url = fields.Text(_("Token address"), example="https://login.example.com/oauth/token")
    auth_client_id = fields.Text(_("Client id"))
    auth_scope = fields.Text(_("Scope"), _("Optional. Separate several with spaces."))
    auth_secret = fields.Secret(_("Secret"), _("The token, key, password or client secret."))
    owners = fields.Names(_("People"), _("They also need the owner role."))
    owner_groups = fields.Names(_("Groups"))
    second_person = fields.Switch(
        _("Risky changes need a second person"),
        _("A write that can run without approval, or a looser guard. Switched off, one person publishes anything."),
    )
    path_prefixes = fields.Lines(
        _("Allowed paths"), _("One a line. Tools can reach only these. Leave empty to allow all."), "/orders"
    )
    health_path = fields.Text(_("Health check path"), _("Asked before a retry. If it fails, none is made."), "/health")
    rate_limit_max_calls_per_minute = fields.Number(_("Calls a minute"), _("Of all its tools together."), _("No limit"))
    breaker_failures = fields.Number(_("Failures in a row that pause calls"), example=Breaker().failures)
    breaker_reset_seconds = fields.Number(_("Length of the pause, in seconds"), example=Breaker().reset_seconds)

    model = Service
    parts = ("auth", "rate_limit", "breaker")
    extras = ("descriptor_set", "forget_descriptors")
    superusers_only = ("internal",)
    sections = (
        Section(_("Address"), _("Where the system lives."), ("name", "base_url", "internal", *extras)),
        Section(
            _("Authentication"),
            _("The secret is stored encrypted. No model, owner or page ever sees it again."),
            ("auth_type", *(f"auth_{key}" for key in _AUTH_DETAILS), "auth_secret"),
        ),
        Section(
            _("Owners"),
            _("Who may build tools on this service. They do not see these settings."),
            ("owners", "owner_groups", "second_person"),
        ),
        Section(
            _("Protection"),
            _("Keeps agents from reaching too far into the system, or overloading it."),
            (
                "path_prefixes",
                "health_path",
                "rate_limit_max_calls_per_minute",
                "breaker_failures",
                "breaker_reset_seconds",
            ),
        ),
    )

    def describe(self, subject: Service) -> Document:
        return self.blank() | subject.definition.dump() | services.owners_of(subject)

    def blank(self) -> Document:
        return {"second_person": True}

    def prepare(self) -> None:
        self.offer("owners", Account.objects.filter(is_agent=False, is_active=True), "username")
        self.offer("owner_groups", Team.objects.all())
        self.say_stored("auth_secret", bool(self.subject and self.subject.encrypted_secret))
        for key in (*_AUTH_DETAILS, "secret"):
            types = [kind for kind, keys in AUTH_KEYS.items() if key in (*keys, "secret")]
            self.fields[f"auth_{key}"].widget.attrs |= {"data-shown-by": "auth_type", "data-shown-for": " ".join(types)}
        for name in _ADDRESSES.keys() & self.fields.keys():
            self.fields[name].widget.attrs["data-for-addresses"] = _ADDRESSES[name]
        if not self.stored.get("descriptor_set"):
            self.fields["forget_descriptors"].widget.attrs["data-for-addresses"] = "(?!)"
        self._move_login()

    def _move_login(self) -> None:
        """Into the field that is never sent back, so that no refusal shows the password again."""
        typed = self.data.get("base_url", "")
        bare, user, password = databases.split_login(typed if "://" in typed else f"://{typed}")
        if password and not typed.strip().lower().startswith(("http", "sqlite")):
            login = {"auth_type": "basic", "auth_username": user, "auth_secret": password}
            self.data.update(login | {"base_url": bare.removeprefix("://")})  # type: ignore[attr-defined]

    def _for_its_kind(self, document: Document) -> Document:
        kind = target_key_of(document["base_url"])
        if upload := self.cleaned_data["descriptor_set"]:
            document["descriptor_set"] = base64.b64encode(upload.read(MAX_DESCRIPTOR_BYTES + 4)).decode()
        elif self.cleaned_data["forget_descriptors"]:
            document.pop("descriptor_set", None)
        # The page hides what other kinds of service use, whatever was typed there.
        return {key: value for key, value in document.items() if kind in KINDS_OF_KEYS.get(key, [kind])}

    def store(self, document: Document) -> Service:
        people, groups = document.pop("owners", []), document.pop("owner_groups", [])
        auth = document.pop("auth")
        if kind := auth.get("type"):
            # The page hides the other types' fields, whatever was typed in them.
            unused = set(_AUTH_DETAILS) - set(AUTH_KEYS[kind])
            document["auth"] = {key: value for key, value in auth.items() if key not in unused}
        definition = ServiceDefinition.parse(self._for_its_kind(document))
        self._need_secret(definition)
        service = services.save_service(self.actor, definition)
        services.set_owners(self.actor, service, people, groups)
        return service

    def _need_secret(self, definition: ServiceDefinition) -> None:
        if not definition.auth or definition.auth.secret:
            return
        earlier = self.subject.definition if self.subject else None
        if not earlier or not earlier.auth:
            raise invalid("auth.secret", str(_("This type of authentication needs a secret.")))
        if services.needs_new_secret(earlier, definition) or earlier.auth.token_url != definition.auth.token_url:
            raise invalid("auth.secret", str(_("The secret would go to a new address, so enter it again.")))


@admin.register(Service)
class ServiceAdmin(DefinitionAdmin):
    definition_form = ServiceForm
    change_kinds = ("service",)
    list_display = ["name", "address", "authentication", "tools"]
    empty_hint = _("A service is a system that tools call: its address and its credential. Add one, then add tools.")

    def visible(self, person: Account) -> QuerySet[Service]:
        counts = Tool.objects.filter(published__service=OuterRef("pk")).values("tenant").annotate(count=Count("pk"))
        return super().visible(person).annotate(tool_count=Subquery(counts.values("count")))

    def remove(self, actor: Actor, obj: Service) -> None:
        services.delete_service(actor, obj)

    @admin.display(description=_("Address"))
    def address(self, service: Service) -> Any:
        address = service.definition.base_url
        return badge(_("Internal"), after=address) if service.definition.internal else address

    @admin.display(description=_("Authentication"))
    def authentication(self, service: Service) -> Any:
        auth = service.definition.auth
        kind = AUTH_TYPES[auth.type if auth else ""]
        return badge(_("No secret"), "bad", after=kind) if auth and not service.encrypted_secret else kind

    @admin.display(description=_("Published tools"))
    def tools(self, service: Any) -> int:
        return service.tool_count or 0
