"""Whether a function, a query or a gRPC method fits its tool and its service."""

from collections.abc import Iterator

from django.conf import settings
from django.utils.translation import gettext as _

from registry.definitions import placeholders
from registry.definitions.services import ServiceDefinition
from registry.definitions.targets import Procedure, Query
from registry.definitions.tools import ToolDefinition
from registry.errors import Fault, with_nearest


def kind_faults(tool: ToolDefinition, service: ServiceDefinition) -> Iterator[Fault]:
    if tool.target_key != service.target_key:
        kinds = {
            "endpoint": _("“%s” is an HTTP service, so its tools have an endpoint."),
            "sql": _("“%s” is a database, so its tools are SQL queries."),
            "grpc": _("“%s” is a gRPC server, so its tools are gRPC methods."),
        }
        yield Fault(f"{tool.target_key}.service", kinds[service.target_key] % service.name)


def module_faults(module: str, key: str) -> Iterator[Fault]:
    if module not in settings.REACH_TOOL_MODULES:
        message = _("The module “%s” is not listed in the setting REACH_TOOL_MODULES.") % module
        yield Fault(key, with_nearest(message, module, settings.REACH_TOOL_MODULES))


def query_faults(target: Query, arguments: list[str], service: ServiceDefinition) -> Iterator[Fault]:
    dialect = service.database.dialect
    used = placeholders.names(target.query, dialect)
    for name in used:
        if name not in arguments:
            yield Fault("sql.query", with_nearest(_("No parameter fills the placeholder :%s.") % name, name, arguments))
    for name in arguments:
        if name not in used and f":{name}" in target.query and not any(each.startswith(name) for each in used):
            message = _("The placeholder :%s is in quotes or a comment, where it is only text. Take it out of them.")
            yield Fault("sql.query", message % name)
    if placeholders.statements(target.query, dialect) != 1:
        yield Fault("sql.query", _("Give exactly one statement."))


def query_warnings(target: Query, arguments: list[str]) -> Iterator[Fault]:
    for name in arguments:
        if f":{name}" not in target.query:
            yield Fault("sql.query", _("The query does not use the parameter “%s”.") % name)


def procedure_faults(target: Procedure, arguments: list[str], service: ServiceDefinition) -> Iterator[Fault]:
    if not service.allows(f"/{target.method}"):
        allowed = ", ".join(service.path_prefixes)
        yield Fault("grpc.method", _("This service's tools may reach only paths under: %s") % allowed)
    elif service.descriptor_set:
        from registry.protobuf import descriptors

        try:
            request = descriptors.uploaded(service.descriptor_set).method(target.method).input_type
        except descriptors.Unusable as error:
            yield Fault("grpc.method", str(error))
            return
        fields = [name for field in request.fields for name in (field.name, field.json_name)]
        for name in arguments:
            if name not in fields and request.full_name != "google.protobuf.Struct":
                message = _("The request message has no field “%s”.") % name
                yield Fault(f"parameters.properties.{name}", with_nearest(message, name, fields))
