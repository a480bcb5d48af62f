from django.contrib import admin
from django.urls import path

from gateway.importing import curl, openapi

urlpatterns = [
    path("admin/registry/tool/curl/", admin.site.admin_view(curl.paste), name="import_curl"),
    path("admin/registry/tool/openapi/", admin.site.admin_view(openapi.choose), name="import_openapi"),
    path("admin/registry/tool/openapi/<slug:token>/", admin.site.admin_view(openapi.preview), name="preview_openapi"),
]
