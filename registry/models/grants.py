"""django-guardian's object permissions, with real foreign keys so that they join and cascade."""

from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from registry.models.services import Service
from registry.models.tools import Tool


class ToolUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Tool, models.CASCADE)


class ToolGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Tool, models.CASCADE)


class ServiceUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Service, models.CASCADE)


class ServiceGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Service, models.CASCADE)
