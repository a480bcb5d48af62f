"""What makes a well-shaped service unusable on this gateway. Run when it is saved, not when it is loaded."""

import os
from collections.abc import Iterator

from django.conf import settings
from django.utils.translation import gettext as _

from registry import drivers
from registry.definitions.databases import PORTS, Database
from registry.definitions.services import ServiceDefinition
from registry.errors import Fault


def service_faults(service: ServiceDefinition) -> Iterator[Fault]:
    if command := drivers.install_command(service):
        yield Fault("base_url", _("The driver for this service is not installed. On the gateway, run: %s") % command)
    elif service.target_key == "sql" and _is_own(service.database):
        yield Fault("base_url", _("This is the gateway's own database, which no tool may use."))
    elif service.descriptor_set:
        from registry.protobuf import descriptors

        try:
            descriptors.uploaded(service.descriptor_set)
        except descriptors.Unusable as error:
            yield Fault("descriptor_set", str(error))


def _is_own(database: Database) -> bool:
    """By its address. Under another name it is known by its tables, when the runner connects."""
    own = settings.DATABASES["default"]
    if database.dialect == "sqlite":
        return os.path.realpath(database.name) == os.path.realpath(str(own["NAME"]))
    place = (own.get("HOST"), own.get("PORT") or PORTS["postgresql"], own["NAME"])
    return database.dialect == "postgresql" and place == (database.host, database.port, database.name)
