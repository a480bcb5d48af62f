"""An OpenAPI import: first a plan, which changes nothing, and then one save for each operation chosen."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from reach import strict_json
from registry import access
from registry.actions import tools
from registry.actions.base import Actor, changing
from registry.definitions import ToolDefinition, addresses
from registry.definitions.checks import checked_tool
from registry.definitions.endpoint_checks import on_service
from registry.errors import Invalid, NotAllowed, invalid
from registry.importers.arguments import Document
from registry.importers.openapi.document import Description, Operation, TooComplex
from registry.importers.openapi.tools import Converter
from registry.importers.updates import changed_keys, updated
from registry.models import ImportedOperation, Service, Tool


@dataclass
class Item:
    operation: Operation
    state: Literal["new", "changed", "unchanged", "skipped"] = "new"
    name: str = ""
    reason: str = ""
    # What was left out of the operation, and how the import met the owners' edits.
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # As it was when the plan was made, until the item is saved.
    tool: Tool | None = None
    link: ImportedOperation | None = None
    # What the document alone makes of it, and that with the owners' edits.
    fresh: Document = field(default_factory=dict)
    definition: ToolDefinition | None = None
    changes: list[str] = field(default_factory=list)

    def skip(self, refusal: Exception) -> None:
        self.state, self.reason = "skipped", " ".join(str(refusal).splitlines()[:3])[:1000]


def http_services(actor: Actor) -> list[Service]:
    usable = access.usable_services(actor.person) if actor.person else Service.objects.filter(tenant=actor.tenant)
    return [each for each in usable.order_by("name") if each.definition.target_key == "endpoint"]


class Plan:
    def __init__(
        self, actor: Actor, service: Service, given: Any, progress: Callable[[list[Item]], Iterable[Item]] = iter
    ) -> None:
        """Raises Invalid if the document as a whole cannot be used."""
        if service not in http_services(actor):
            raise invalid("service", _("“%s” is not an HTTP service that you may build on.") % service.name)
        self.actor, self.service, self.description = actor, service, Description(given)
        self._settings = service.definition
        self._editable = set(tools.editable(actor).values_list("pk", flat=True))
        self.items = [Item(each) for each in self.description.operations]
        # Tools from an earlier version of this document whose operations it no longer has. They are left alone.
        self.gone = self._link()
        try:
            self._convert()
        except TooComplex as error:
            raise error.refusal() from None
        for item in progress(self.items):
            try:
                self._check(item)
            except Invalid as error:
                item.skip(error)

    @property
    def warnings(self) -> list[str]:
        path, found = self.description.base_path, []
        if "{" not in path and not self._settings.base_url.rstrip("/").endswith(path):
            found.append(_("The document's address ends in %s, but the service's does not. Try a tool first.") % path)
        if self.description.key_places and not self._settings.auth:
            found.append(_("The document speaks of a credential, but the service has none."))
        return found

    def save(self, item: Item, *, publish: bool = False, hold_writes: bool = False) -> None:
        """A refusal skips the item. `hold_writes` makes each call of a new write wait for approval."""
        if not (definition := item.definition) or item.state == "skipped":
            return
        if hold_writes and item.state == "new" and not definition.is_read:
            definition = definition.model_copy(update={"confirmation_required": True})
        try:
            self._save(item, definition, publish)
        except (Invalid, NotAllowed) as error:
            item.skip(error)

    @changing()
    def _save(self, item: Item, definition: ToolDefinition, publish: bool) -> None:
        tool = self._tools().filter(name=item.name).first()
        if (tool and tool.latest) != (item.tool and item.tool.latest):
            raise invalid("", _("Someone changed the tool “%s” during the import. Import it again.") % item.name)
        is_own = not tool or not tool.draft or bool(item.link and item.link.own_draft_id == tool.draft_id)
        if publish and not is_own:
            item.remarks.append(_("It stays a draft, because it holds someone's unpublished edits."))
        if not tool or item.state == "changed" or (publish and is_own and tool.draft):
            switched = definition.model_copy(update={"enabled": not tool or tool.enabled})
            tool = tools.save_tool(self.actor, switched, publish=publish and is_own)
        link = item.link or ImportedOperation(tool=tool, service=self.service)
        link.title, link.route, link.operation_id = self.description.title, item.operation.key, item.operation.id
        link.text, link.own_draft = strict_json.dumps(item.fresh), tool.draft if is_own else None
        link.save()
        item.tool = tool

    def _tools(self) -> QuerySet[Tool]:
        return Tool.objects.filter(tenant=self.actor.tenant).select_related("published", "draft")

    def _link(self) -> list[Tool]:
        """Finds each operation's tool by its route, else by a route that differs in placeholders, else by its id."""
        stored = ImportedOperation.objects.filter(service=self.service).select_related("tool__published", "tool__draft")
        free = {link.pk: link for link in stored.order_by("pk")}
        title = self.description.title
        for rank in range(3):
            by_key = {list(_keys(each.route, each.title, each.operation_id))[rank]: each for each in free.values()}
            for item in self.items:
                key = list(_keys(item.operation.key, title, item.operation.id))[rank]
                if key and not item.link and (link := by_key.pop(key, None)):
                    item.link, item.tool, item.name = free.pop(link.pk), link.tool, link.tool.name
        return [link.tool for link in free.values() if link.title == title and link.tool_id in self._editable]

    def _convert(self) -> None:
        converter = Converter(self.description, self._settings)
        taken = set(self._tools().values_list("name", flat=True))
        linked = ImportedOperation.objects.values("tool_id")
        unlinked = set(self._tools().exclude(pk__in=linked).values_list("name", flat=True))
        for item in self.items:
            try:
                converted = converter.convert(item.operation, item.link.definition if item.link else None)
            except Invalid as error:
                item.skip(error)
                continue
            if not item.link and (usual := converter.name(item.operation, ())) in unlinked:
                self._adopt(item, usual, converted.document["endpoint"])
                unlinked.discard(item.name)
            item.name = item.name or converter.name(item.operation, taken)
            item.fresh, item.notes = {"name": item.name} | converted.document, converted.notes
            taken.add(item.name)

    def _adopt(self, item: Item, name: str, endpoint: Document) -> None:
        """A tool that was imported elsewhere and brought here as a file is the same tool."""
        tool = self._tools().get(name=name)
        own = tool.latest.document.get("endpoint", {})
        if all(own.get(key) == endpoint[key] for key in ("service", "method", "url")):
            item.tool, item.name = tool, name

    def _check(self, item: Item) -> None:
        if item.state == "skipped":
            return
        if item.tool and item.tool.pk not in self._editable:
            raise invalid("", _("There is a tool named “%s” that you may not change.") % item.name)
        fresh = ToolDefinition.parse(item.fresh) if item.tool else checked_tool(item.fresh)
        item.fresh = fresh.dump()
        if not item.tool:
            assert fresh.endpoint
            on_service(fresh.endpoint, fresh.argument_names, self._settings)
            item.definition = fresh
            return
        edited = item.tool.latest.document
        joined, overruled = updated(item.link.definition.dump() if item.link else item.fresh, edited, item.fresh)
        if overruled:
            item.remarks.append(_("An owner's edit was kept over the document's change: %s") % ", ".join(overruled))
        item.changes = changed_keys(edited, joined)
        item.state = "changed" if item.changes else "unchanged"
        try:
            item.definition = checked_tool(joined) if item.changes else item.tool.latest.definition
        except Invalid as error:
            told = {"name": item.name, "fault": error.faults[0]}
            raise invalid("", _("The document's changes do not fit “%(name)s” as it is: %(fault)s") % told) from None


def _keys(route: str, title: str, operation_id: str) -> Iterator[object]:
    yield route
    yield addresses.PLACEHOLDER.sub("{}", route).rstrip("/")
    # Ids such as "list" recur in the documents of one service, and a read must not turn into a write.
    yield operation_id and (title, route.partition(" ")[0], operation_id)
