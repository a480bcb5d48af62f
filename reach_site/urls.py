"""Pages. The API's routes are in gateway.api.urls, and are reached before any of this."""

from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

handler403 = "registry.admin.refusals.forbidden"
handler404 = "registry.admin.refusals.not_found"

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("", include("registry.admin.urls")),
    path("review/", include("gateway.review.urls")),
    path("", include("gateway.trying.urls")),
    path("admin/registry/", include("gateway.notices.pages")),
    path("", include("registry.signin.urls")),
    path("", include("gateway.importing.urls")),
    path("admin/", admin.site.urls),
    path("i18n/", include("django.conf.urls.i18n")),
    path("docs/openapi.json", SpectacularJSONAPIView.as_view(), name="schema"),
    re_path(r"^docs/?$", SpectacularSwaggerView.as_view(url_name="schema"), name="docs"),
]
