"""Builds the catalogue from the database, reusing whatever has not changed."""

from collections import defaultdict

from audit import database
from registry import grants
from registry.catalog.live import Catalog, LiveAgent, LiveKey, LiveService, LiveTool
from registry.definitions import AgentDefinition
from registry.models import Account, Agent, Generation, Key, Revision, Service, Tool

_EMPTY = Catalog(-1, {}, {}, {}, {})
_IDS_PER_QUERY = 5000


@database.reads
def load(earlier: Catalog | None) -> Catalog:
    catalog = earlier or _EMPTY
    # Several queries could straddle a change, so read until the generation has stood still.
    while (generation := Generation.objects.values_list("number", flat=True).first() or 0) != catalog.generation:
        services = _services(catalog)
        tools = _tools(catalog, services)
        agents = _agents(tools)
        catalog = Catalog(generation, services, tools, {agent.id: agent for agent in agents.values()}, _keys(agents))
    return catalog


def _services(earlier: Catalog) -> dict[int, LiveService]:
    services = {}
    for row in Service.objects.order_by():
        known = earlier.services.get(row.pk)
        same = known and known.version == row.version
        services[row.pk] = (
            known if known and same else LiveService(row.pk, row.version, row.definition, row.encrypted_secret)
        )
    return services


def _tools(earlier: Catalog, services: dict[int, LiveService]) -> dict[int, dict[str, LiveTool]]:
    known = {tool.revision_id: tool for named in earlier.tools.values() for tool in named.values()}
    columns = ("pk", "tenant_id", "name", "published_id", "published__number", "published__service_id")
    rows = list(Tool.objects.filter(enabled=True).exclude(published=None).order_by().values_list(*columns))
    texts = _texts([row[3] for row in rows if row[3] not in known])
    tools: dict[int, dict[str, LiveTool]] = defaultdict(dict)
    for tool_id, tenant_id, name, revision_id, number, service_id in rows:
        tool, service = known.get(revision_id), services.get(service_id)
        if not tool or tool.service is not service:
            tool = LiveTool(
                tool_id, name, revision_id, number, tool.text if tool else texts.get(revision_id, ""), service
            )
        tools[tenant_id][name] = tool
    return dict(tools)


def _texts(revision_ids: list[int]) -> dict[int, str]:
    parts = [revision_ids[start : start + _IDS_PER_QUERY] for start in range(0, len(revision_ids), _IDS_PER_QUERY)]
    return {pk: text for part in parts for pk, text in Revision.objects.filter(pk__in=part).values_list("pk", "text")}


def _agents(tools: dict[int, dict[str, LiveTool]]) -> dict[int, LiveAgent]:
    """By account id."""
    roles: dict[int, list[str]] = defaultdict(list)
    for account_id, name in Account.objects.filter(groups__role__isnull=False).values_list("pk", "groups__role__name"):
        roles[account_id].append(name)
    tool_ids, service_ids = _granted("call_tool"), _granted("call_service")
    return {
        row.account_id: LiveAgent(
            row.pk,
            row.tenant_id,
            row.tenant.name,
            AgentDefinition.model_validate({"name": row.name, "roles": roles[row.account_id]} | row.settings),
            tool_ids[row.account_id],
            service_ids[row.account_id],
            tools.get(row.tenant_id, {}),
        )
        for row in Agent.objects.select_related("tenant").order_by()
    }


def _granted(permission: str) -> dict[int, set[int]]:
    direct, shared = grants.rows(permission)
    ids: dict[int, set[int]] = defaultdict(set)
    for account_id, subject_id in (
        *direct.values_list("user", "content_object"),
        *shared.values_list("group__user", "content_object"),
    ):
        ids[account_id].add(subject_id)
    return ids


def _keys(agents: dict[int, LiveAgent]) -> dict[str, LiveKey]:
    valid = Key.objects.filter(revoked_at=None, account__is_active=True).order_by()
    return {
        digest: LiveKey(digest, kind, account_id, expires_at, agents.get(account_id))
        for digest, kind, account_id, expires_at in valid.values_list("digest", "kind", "account_id", "expires_at")
    }
