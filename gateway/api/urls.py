"""Routes that take keys, not cookies. A trailing slash is optional."""

from typing import Any

from django.urls import re_path
from rest_framework.request import Request

from gateway.api import batch, calls, conversations, execute, health, metrics, results, search, tools
from gateway.api.errors import not_found
from gateway.api.registry import urls as registry
from gateway.api.views import OpenView
from gateway.mcp.views import McpView

PREFIXES = ("/reach/", "/mcp", "/healthz", "/metrics")


class NoRoute(OpenView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise not_found("route")


urlpatterns = [
    re_path(r"^reach/execute/?$", execute.ExecuteView.as_view()),
    re_path(r"^reach/batch/?$", batch.BatchView.as_view()),
    re_path(r"^reach/tools/?$", tools.ToolsView.as_view()),
    re_path(r"^reach/search/?$", search.SearchView.as_view()),
    re_path(r"^reach/route/?$", search.RouteView.as_view()),
    re_path(r"^reach/calls/?$", calls.CallsView.as_view()),
    re_path(r"^reach/calls/(?P<call_id>[^/]+)/?$", calls.CallView.as_view()),
    re_path(r"^reach/calls/(?P<call_id>[^/]+)/cancel/?$", calls.CancelView.as_view()),
    re_path(r"^reach/calls/(?P<call_id>[^/]+)/confirm/?$", calls.ConfirmView.as_view()),
    re_path(r"^reach/calls/(?P<call_id>[^/]+)/decision/?$", calls.DecisionView.as_view()),
    re_path(r"^reach/calls/(?P<call_id>[^/]+)/settle/?$", calls.SettleView.as_view()),
    re_path(r"^reach/results/(?P<result_id>[^/]+)/?$", results.ResultView.as_view()),
    re_path(r"^reach/conversations/(?P<session_id>[^/]+)/events/?$", conversations.EventsView.as_view()),
    *registry.urlpatterns,
    re_path(r"^mcp/?$", McpView.as_view()),
    re_path(r"^healthz/?$", health.HealthView.as_view()),
    re_path(r"^metrics/?$", metrics.MetricsView.as_view()),
    re_path(r"", NoRoute.as_view()),
]
