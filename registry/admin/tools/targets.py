"""The editor's card for what a tool runs. Each kind of target has its own, listed in TARGETS."""

from django.db.models import QuerySet
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from registry.admin.tools.fields import Choice, Number, Pairs, Setting
from registry.admin.tools.patching import Document, Section, Spots, value_at
from registry.models import Service


class Target(Section):
    """Also stands for a kind that has no form, and leaves it as it is."""

    title = _("What it runs")
    hint = _("This kind of target is changed in the tool's file.")
    icon = "bolt"
    # Whether a parameter can say where in a request it goes.
    binds = False

    def __init__(self, document: Document, data: QueryDict | None, services: QuerySet[Service]) -> None:
        self.services = list(services.values_list("name", flat=True))
        super().__init__(document, data)


class Request(Target):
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
    timeout_ms = Number(
        "endpoint.timeout_ms", _("Timeout (ms)"), _("For the whole call, retries included."), example=10000, rare=True
    )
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

    def prepare(self) -> None:
        service = self.settings["service"]
        assert isinstance(service, Choice)
        service.offer({None: _("Choose a service")} | {name: name for name in self.services})

    def current(self, name: str) -> object:
        return super().current(name) or ("GET" if name == "method" else None)

    def write(self, document: Document) -> None:
        super().write(document)
        if list(value_at(document, "endpoint") or ()) == ["method"] and "method" not in self.edits:
            del document["endpoint"]

    def spots(self, under: str = "") -> Spots:
        yield from super().spots(under)
        yield "endpoint", (self, None)


# By the key of the definition that holds the target.
TARGETS: dict[str, type[Target]] = {"endpoint": Request}
