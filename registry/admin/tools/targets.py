"""The editor's card for what a tool runs. Each kind of target has its own, listed in TARGETS."""

from typing import Any

from django.conf import settings
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from registry import access
from registry.admin.tools.fields import Choice, Number, Pairs, Setting
from registry.admin.tools.patching import Document, Section, Spots, value_at
from registry.definitions.services import target_key_of
from registry.models import Account, Service


class Target(Section):
    icon = "bolt"
    # The key of the definition that holds the target.
    key = ""
    kind: Any = ""
    # The fields that choose code.
    operators_only: tuple[str, ...] = ()
    # The label of the button that fills in the parameters, if the target can tell them.
    read_label: Any = ""
    # Whether a parameter can say where in a request it goes.
    binds = False

    def __init__(self, document: Document, data: QueryDict | None, person: Account) -> None:
        self.services = [each.name for each in services_for(person, self.key)]
        self.may_choose = person.operates or not self.operators_only
        super().__init__(document, data)

    def prepare(self) -> None:
        if isinstance(service := self.settings.get("service"), Choice):
            service.offer({None: _("Choose a service")} | {name: name for name in self.services})
        for name in () if self.may_choose else self.operators_only:
            self.fields[name].disabled = True

    def spots(self, under: str = "") -> Spots:
        yield from super().spots(under)
        yield self.key, (self, None)


def services_for(person: Account, key: str) -> list[Service]:
    return [each for each in access.usable_services(person) if target_key_of(each.settings["base_url"]) == key]


def _timeout(key: str) -> Number:
    hint = _("For the whole call, retries included.")
    return Number(f"{key}.timeout_ms", _("Timeout (ms)"), hint, example=10000, rare=True)


class Request(Target):
    key, kind = "endpoint", _("HTTP request")
    title = _("Request")
    hint = _("The service supplies the address and the credential. Each {name} in the path becomes a parameter.")
    binds = True

    service = Choice("endpoint.service", _("Service"), options={}, span=2)
    method = Choice(
        "endpoint.method",
        _("Method"),
        options={method: method for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD")},
        span=1,
    )
    url = Setting("endpoint.url", _("Path"), example="/orders/{order_id}", code=True)
    timeout_ms = _timeout("endpoint")
    body = Choice(
        "endpoint.body",
        _("Body"),
        options={None: "JSON", "form": _("Form"), "multipart": _("Multipart form")},
        rare=True,
        span=2,
    )
    headers = Pairs(
        "endpoint.headers",
        _("Fixed headers"),
        _("One a line. A key or a token belongs in the service, not here."),
        example="X-Channel: agent",
        rare=True,
    )

    def current(self, name: str) -> object:
        return super().current(name) or ("GET" if name == "method" else None)

    def write(self, document: Document) -> None:
        super().write(document)
        if list(value_at(document, "endpoint") or ()) == ["method"] and "method" not in self.edits:
            del document["endpoint"]


class Query(Target):
    key, kind = "sql", _("SQL query")
    title = kind
    hint = _("It can only read, unless “Limits and retries” says that it writes. Only an operator writes SQL.")
    icon = "database"
    operators_only = ("service", "query")
    read_label = _("Fill in from the query")

    service = Choice("sql.service", _("Database"), options={})
    query = Setting(
        "sql.query",
        "SQL",
        _("One statement. Write :name for a parameter, and IN :name for a list."),
        example="SELECT sku, qty FROM bins WHERE sku = :sku",
        lines=7,
        span=6,
        code=True,
    )
    timeout_ms = _timeout("sql")
    max_rows = Number(
        "sql.max_rows", _("Most rows read"), _("The model is told if there are more."), example=10000, rare=True
    )


class Procedure(Target):
    key, kind = "grpc", _("gRPC method")
    title = kind
    hint = _("A unary method. It counts as a write, unless “Limits and retries” says that it only reads.")
    icon = "swap_horiz"
    read_label = _("Fill in from the method")

    service = Choice("grpc.service", _("Service"), options={}, span=2)
    method = Setting("grpc.method", _("Method"), example="shop.v1.Orders/GetOrder", span=4, code=True)
    timeout_ms = _timeout("grpc")


class Function(Target):
    key, kind = "python", _("Python function")
    title = kind
    hint = _("It counts as a write, unless “Limits and retries” says that it only reads. An operator chooses it.")
    icon = "code"
    operators_only = ("function",)
    read_label = _("Fill in from the function")

    function = Setting("python.function", _("Function"), example="depot.tools:check_stock", span=6, code=True)
    timeout_ms = _timeout("python")

    def prepare(self) -> None:
        super().prepare()
        if self.may_choose:
            self.fields["function"].help_text = (
                _("Write module:function. The modules on offer are: %s") % ", ".join(settings.REACH_TOOL_MODULES)
                if settings.REACH_TOOL_MODULES
                else _("No module is on offer. List one in the gateway's setting REACH_TOOL_MODULES first.")
            )


TARGETS: dict[str, type[Target]] = {form.key: form for form in (Request, Query, Procedure, Function)}


def kinds_for(person: Account) -> list[type[Target]]:
    """Those of which the person can add a tool."""
    if person.operates:
        return list(TARGETS.values())
    return [Request, Procedure] if services_for(person, Procedure.key) else [Request]
