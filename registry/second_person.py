"""What one person may not publish alone, and who may be the second."""

from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from django.utils.translation import gettext as _

from registry import access
from registry.definitions import ToolDefinition, addresses
from registry.definitions.loosening import loosenings
from registry.models import Account, Publication, Revision, Service, Tool

# Many frameworks run a GET that carries one of these as whatever method it names.
_METHOD_OVERRIDES = {"_method", "x-http-method", "x-http-method-override", "x-method-override"}


def reasons(revision: Revision) -> list[str]:
    """Why it waits for a second person. Empty if one person may publish it."""
    if revision.pk == revision.tool.published_id:
        return []
    found = [] if is_waived(revision.service) else list(_unreviewed_write(revision.definition))
    return [*found, *looser_guards(revision, revision.definition), *_changed_lookup(revision)]


def looser_guards(revision: Revision, definition: ToolDefinition) -> list[str]:
    """How this definition, in the revision's place, would guard calls less than those published before it."""
    found = []
    for earlier, is_own in _precedents(revision):
        if is_waived(revision.service) and is_waived(earlier.service):
            continue
        looser = loosenings(earlier.definition, definition)
        if is_own:
            found += looser
        elif looser:
            # Not how: that tool may be one that this person cannot see.
            found.append(_("“%s” was published for the same address with stricter guards.") % earlier.name)
    return list(dict.fromkeys(found))


def may_be_second(person: Account, tool: Tool) -> bool:
    may_edit = access.editable_tools(person).filter(pk=tool.pk).exists()
    return tool.is_waiting and may_edit and person.username not in involved(tool)


def involved(tool: Tool) -> set[str]:
    """The one who asked to publish the draft, and everyone who wrote a part of it."""
    authors = tool.revisions.filter(number__gte=tool.drafted_from).values_list("author", flat=True)
    return {*authors, tool.proposal.asked_by} if tool.proposal else set(authors)


def route(revision: Revision) -> str:
    """The method and whole path, without what two spellings of one address may differ in."""
    endpoint, procedure = revision.definition.endpoint, revision.definition.grpc
    if procedure:
        return f"GRPC /{procedure.method}"
    if function := revision.definition.python:
        return f"PYTHON /{function.function}"
    if not endpoint or not revision.service:
        return ""
    path = addresses.full_path(revision.service.definition.base_url, endpoint.url).partition("?")[0]
    segments = unquote(addresses.PLACEHOLDER.sub("{}", path)).casefold().split("/")
    # Most frameworks answer a HEAD by running the GET.
    method = "{}" if _overrides_method(revision.definition) else endpoint.method.replace("HEAD", "GET")
    return f"{method} /" + "/".join(filter(None, (each.partition(";")[0] for each in segments)))


def may_write(tool: ToolDefinition) -> bool:
    """Whatever `read_only: true` claims, except of a function: only an operator can say that, who chose its code."""
    if tool.python:
        return not tool.is_read
    return not (tool.is_read and tool.target and tool.target.reads_by_default) or _overrides_method(tool)


def _overrides_method(tool: ToolDefinition) -> bool:
    if not (endpoint := tool.endpoint):
        return False
    query = parse_qsl(endpoint.url.partition("?")[2], keep_blank_values=True)
    sent = [*endpoint.headers, *dict(query), *(endpoint.destination(name)[1] for name in tool.argument_names)]
    return any(name.lower() in _METHOD_OVERRIDES for name in sent)


def is_waived(service: Service | None) -> bool:
    return service is not None and not service.definition.second_person


def _unreviewed_write(tool: ToolDefinition) -> Iterator[str]:
    if not tool.target or not may_write(tool):
        return
    if tool.is_read:
        yield _("It counts as read-only, but its request can change things.")
    elif tool.confirmation_required is not True:
        yield _("It is a write that can run without approval.")
    elif tool.approval.by != "reviewer":
        yield _("It is a write that the end user confirms, with no reviewer.")


def _changed_lookup(revision: Revision) -> Iterator[str]:
    """Another tool's check or preview is only as good as the answer that this one gives it."""
    if (live := revision.tool.published) and _answer(live.definition) != _answer(revision.definition):
        for user in revision.tool.looked_up_by():
            if not is_waived(user.service):
                yield _("“%s” relies on it for a check or a preview, and its answer may change.") % user.definition.name


def _answer(tool: ToolDefinition) -> tuple[object, ...]:
    target = tool.target and tool.target.model_dump(exclude={"timeout_ms"})
    return target, tool.inject, tool.response.success_if, tool.response.select


def _precedents(revision: Revision) -> Iterator[tuple[Publication, bool]]:
    """What was last published under its name and, if its address is new to it, the risky tools published for that."""
    tool, address = revision.tool, route(revision)
    history = Publication.objects.filter(tenant_id=tool.tenant_id).select_related("service").order_by("pk")
    if own := history.filter(name=tool.name).last():
        yield own, True
    unmoved = own and tool.published_id and (own.service_id, own.route) == (revision.service_id, address)
    if unmoved or not address:
        return
    if revision.service:
        origin, services = revision.service.definition.origin, Service.objects.filter(tenant_id=tool.tenant_id)
        there = history.filter(service__in=[each for each in services if each.definition.origin == origin])
    else:
        there = history.filter(route=address)
    rows = there.values_list("pk", "name", "route")
    latest = {(name, other): pk for pk, name, other in rows}
    near = [pk for (_name, other), pk in latest.items() if _overlaps(address, other)]
    for earlier in history.filter(pk__in=near):
        # /orders/search is seldom meant as a case of the read /orders/{id}. Beside a write, the doubt is enough.
        held_read = earlier.definition.confirmation_required and _reaches(address, earlier.route)
        if held_read or may_write(earlier.definition):
            yield earlier, earlier.name == tool.name


def _overlaps(address: str, other: str) -> bool:
    """Whether one request could be sent by both."""
    mine, theirs = address.split("/"), other.split("/")
    return len(mine) == len(theirs) and all(
        _fits(one, two) or _fits(two, one) or ("{}" in one and "{}" in two)
        for one, two in zip(mine, theirs, strict=True)
    )


def _reaches(address: str, other: str) -> bool:
    """Whether some values of its placeholders turn the first route into the second."""
    return all(map(_fits, address.split("/"), other.split("/")))


def _fits(segment: str, other: str) -> bool:
    first, *rest = segment.split("{}")
    return other.startswith(first) and other.endswith(rest[-1]) if rest else segment == other
