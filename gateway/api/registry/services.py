from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel, Field, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from audit import database
from gateway.api.description import described
from gateway.api.errors import not_found
from gateway.api.registry import base
from registry import access
from registry.actions import services
from registry.actions.base import Actor, changing
from registry.definitions import ServiceDefinition
from registry.definitions.services import Auth
from registry.models import Account, Service


class AuthWithSecret(Auth):
    secret: str | None = Field(None, description="Left out, the stored one stays, unless the origin changes.")


class ServiceBody(ServiceDefinition):
    auth: AuthWithSecret | None = None


class ServiceMeta(BaseModel):
    has_secret: bool


class StoredService(ServiceDefinition):
    meta: ServiceMeta


class ServiceName(BaseModel):
    """All that an owner sees of a service."""

    name: str


class ServiceReply(RootModel[StoredService | ServiceName]):
    pass


class ServicePage(BaseModel):
    services: list[StoredService | ServiceName]
    total: int


class ServiceRoute(base.RegistryView):
    def builder(self) -> Account:
        return self.person(lambda each: each.operates or each.is_owner, "Only owners and operators see services.")

    def operator(self) -> Actor:
        actor = base.actor_of(self.builder())
        actor.must_operate()
        return actor


class ServicesView(ServiceRoute):
    @described("list_services", "List the services that this person may build on", ServicePage, parameters=base.PAGING)
    @database.reads
    def get(self, request: Request) -> Response:
        """Takes a person's key. Only operators see more than names."""
        person = self.builder()
        usable = access.usable_services(person).order_by("name")
        return self.page("services", usable, lambda service: _shown(service, person.operates))


class ServiceView(ServiceRoute):
    @described("get_service", "Read a service", ServiceReply, parameters=[base.ETAG], errors=[404])
    @database.reads
    def get(self, request: Request, name: str) -> Response:
        """Takes a person's key. Only operators see more than its name, and nobody sees its secret."""
        person = self.builder()
        service = _named(access.usable_services(person), name)
        return _reply(service) if person.operates else Response(_shown(service, False))

    @described(
        "save_service",
        "Create or replace a service",
        StoredService,
        body=ServiceBody,
        parameters=[base.IF_MATCH, base.IF_NONE_MATCH, base.ETAG],
        replies=base.CHANGE_REPLIES,
        examples={"A service": {"name": "shop", "base_url": "https://shop.example.com/v1"}},
    )
    def put(self, request: Request, name: str) -> Response:
        """Takes an operator's key."""
        return self._save(ServiceDefinition.parse(self.given(name)))

    @database.writes
    @changing()
    def _save(self, definition: ServiceDefinition) -> Response:
        actor = self.operator()
        stored = Service.objects.filter(tenant=actor.tenant, name=definition.name).first()
        self.must_be_as_seen(_etag(stored) if stored else None)
        return _reply(services.save_service(actor, definition))

    @described(
        "delete_service",
        "Delete a service that no tool uses",
        base.Deleted,
        parameters=[base.IF_MATCH],
        errors=[404],
        replies=base.CHANGE_REPLIES,
    )
    @database.writes
    @changing()
    def delete(self, request: Request, name: str) -> Response:
        """Takes an operator's key."""
        actor = self.operator()
        service = _named(Service.objects.filter(tenant=actor.tenant), name)
        self.must_be_as_seen(_etag(service))
        services.delete_service(actor, service)
        return Response({"deleted": name})


def _named(among: QuerySet[Service], name: str) -> Service:
    if not (service := among.filter(name=name).first()):
        raise not_found("service")
    return service


def _shown(service: Service, with_settings: bool) -> dict[str, Any]:
    if not with_settings:
        return {"name": service.name}
    return service.definition.dump() | {"meta": {"has_secret": bool(service.encrypted_secret)}}


def _reply(service: Service) -> Response:
    return Response(_shown(service, True), headers={"ETag": _etag(service)})


def _etag(service: Service) -> str:
    return base.etag_of(service.pk, service.version)
