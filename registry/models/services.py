from django.db import models
from django.utils.translation import gettext_lazy as _

from registry.definitions import ServiceDefinition
from registry.models.tenants import Named


class Service(Named):
    # The definition, less its name and secret.
    settings = models.JSONField(default=dict, editable=False)
    encrypted_secret = models.TextField(blank=True, editable=False)
    version = models.PositiveIntegerField(default=0, editable=False)

    class Meta(Named.Meta):
        verbose_name = _("service")
        verbose_name_plural = _("services")
        permissions = [
            ("call_service", "Can call every tool of the service"),
            ("own_service", "Can build on the service"),
        ]

    @property
    def definition(self) -> ServiceDefinition:
        return ServiceDefinition.model_validate({"name": self.name} | self.settings)
