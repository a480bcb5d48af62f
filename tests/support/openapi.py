"""Small OpenAPI documents, and importing them into a world."""

from registry.actions.imports import Plan
from registry.models import Service
from tests.support.world import TEXT


def document(paths, version="3.0.3", **schemas):
    return {"openapi": version, "info": {"title": "Shop"}, "paths": paths, "components": {"schemas": schemas}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def obj(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def parameter(name, place="query", schema=TEXT, **rest):
    return {"name": name, "in": place, "description": f"The {name}", "schema": schema, **rest}


def body(schema, media="application/json", **rest):
    return {"requestBody": {"required": True, "content": {media: {"schema": schema, **rest}}}}


def imported(world, given, actor=None, publish=True):
    plan = Plan(actor or world.actor, Service.objects.get(tenant=world.tenant, name="shop"), given)
    for item in plan.items:
        plan.save(item, publish=publish)
    return plan
