from django.contrib import admin
from django.urls import path

from gateway.trying.page import try_tool

urlpatterns = [path("admin/registry/tool/<int:object_id>/try/", admin.site.admin_view(try_tool), name="try_tool")]
