import json
from functools import cached_property

from django.db import models

from registry.definitions import ToolDefinition
from registry.models.services import Service
from registry.models.tools import Revision, Tool


class ImportedOperation(models.Model):
    """Where a tool came from, and what the document last made of it. Whatever else the tool says is an owner's edit."""

    tool = models.OneToOneField(Tool, models.CASCADE, related_name="+")
    service = models.ForeignKey(Service, models.CASCADE, related_name="+")
    title = models.TextField(blank=True)
    # Such as "GET /orders/{id}", as the document writes it.
    route = models.TextField()
    operation_id = models.TextField(blank=True)
    text = models.TextField()
    # A draft that holds nothing unpublished but what imports put there.
    own_draft = models.ForeignKey(Revision, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.route

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition.model_validate(json.loads(self.text))
