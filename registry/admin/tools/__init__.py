"""Everything about a tool in the admin but trying it, which needs the gateway."""

from django.contrib import admin

from registry.admin.tools.bulk import Bulk
from registry.admin.tools.editing import Editing
from registry.admin.tools.history import History
from registry.admin.tools.listing import Listing
from registry.admin.tools.sharing import Sharing
from registry.admin.tools.transfer import Transfer
from registry.models import Tool


@admin.register(Tool)
class ToolAdmin(Listing, Editing, Sharing, History, Transfer, Bulk):
    pass
