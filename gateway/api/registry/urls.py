from django.urls import re_path

from gateway.api.registry import services, tools

# PostgreSQL refuses NUL even in a comparison. A service's name may hold a slash.
_TOOL = r"^reach/registry/tools/(?P<name>[^/\x00]+)"
_SERVICE = r"^reach/registry/services/(?P<name>[^\x00]+?)"

urlpatterns = [
    re_path(r"^reach/registry/tools/?$", tools.RegisteredToolsView.as_view()),
    re_path(rf"{_TOOL}/?$", tools.ToolView.as_view()),
    re_path(rf"{_TOOL}/publish/?$", tools.PublishView.as_view()),
    re_path(rf"{_TOOL}/decision/?$", tools.DecisionView.as_view()),
    re_path(rf"{_TOOL}/draft/?$", tools.DraftView.as_view()),
    re_path(rf"{_TOOL}/enable/?$", tools.EnableView.as_view()),
    re_path(rf"{_TOOL}/disable/?$", tools.DisableView.as_view()),
    re_path(rf"{_TOOL}/revisions/?$", tools.RevisionsView.as_view()),
    re_path(_TOOL + r"/revisions/(?P<number>[0-9]{1,9})/?$", tools.RevisionView.as_view()),
    re_path(r"^reach/registry/services/?$", services.ServicesView.as_view()),
    re_path(rf"{_SERVICE}/?$", services.ServiceView.as_view()),
]
