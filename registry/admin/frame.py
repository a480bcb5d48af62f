from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse


def framed(request: HttpRequest, template: str, title: Any, **context: Any) -> TemplateResponse:
    """A page with the admin's sidebar and header, also for reviewers, who are not staff."""
    site: Any = admin.site
    request.current_app = site.name
    frame = site.each_context(request) | {"title": title}
    if not frame["has_permission"]:
        frame |= {"has_permission": True, "sidebar_navigation": site.get_sidebar_list(request)}
    return TemplateResponse(request, template, frame | context)
