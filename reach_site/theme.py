"""The admin's look and its sidebar. Settings import this, so nothing here imports a model."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.templatetags.static import static
from django.utils.translation import gettext_lazy as _

# A page is shown to those whom its ModelAdmin lets view it.
SECTIONS = [
    (
        _("Registry"),
        [
            ("registry.Tool", _("Tools"), "construction"),
            ("registry.EvalCase", _("Eval cases"), "fact_check"),
            ("registry.Service", _("Services"), "dns"),
            ("registry.Agent", _("Agents"), "smart_toy"),
            ("registry.Role", _("Agent roles"), "badge"),
        ],
    ),
    (
        _("Audit"),
        [
            ("audit.ToolCallLog", _("Tool calls"), "receipt_long"),
            ("audit.ConversationLog", _("Conversations"), "forum"),
            ("audit.ChangeLog", _("Registry changes"), "history"),
        ],
    ),
    (
        _("Organisation"),
        [
            ("registry.Account", _("People"), "person"),
            ("registry.Team", _("Groups"), "group"),
            ("registry.Channel", _("Notification channels"), "notifications"),
            ("registry.Tenant", _("Tenants"), "apartment"),
        ],
    ),
]


def navigation(request: HttpRequest) -> list[dict[str, Any]]:
    from django.contrib import admin

    pages = {model._meta.label: page for model, page in admin.site._registry.items()}
    first = [{"title": _("Overview"), "icon": "monitoring", "link": "/admin/"}] if request.user.is_staff else []
    if getattr(request.user, "is_reviewer", False):
        first.append({"title": _("Approvals"), "icon": "approval", "link": "/review/"})
    sections = [
        {
            "title": title,
            "items": [
                {"title": name, "icon": icon, "link": f"/admin/{label.lower().replace('.', '/')}/"}
                for label, name, icon in items
                if label in pages and pages[label].has_view_permission(request)
            ],
        }
        for title, items in SECTIONS
    ]
    return [{"items": first}, *(section for section in sections if section["items"])]


def tenant_name(request: HttpRequest) -> str:
    return str(getattr(request.user, "tenant", ""))


def title_prefix(request: HttpRequest) -> str:
    return f"[{settings.REACH_ENVIRONMENT}]" if settings.REACH_ENVIRONMENT else ""


def banner(request: HttpRequest) -> dict[str, Any]:
    name = settings.REACH_ENVIRONMENT
    return {"environment_name": name, "is_production": name.casefold().startswith(("prod", "live", "生产", "正式"))}


_TEAL = "#f0fdfa #ccfbf1 #99f6e4 #5eead4 #2dd4bf #14b8a6 #0f766e #115e59 #134e4a #0b3b38 #042f2e"
_WEIGHTS = ("50", "100", "200", "300", "400", "500", "600", "700", "800", "900", "950")

UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Agent-Reach",
    "SITE_HEADER": "Agent-Reach",
    "SITE_SUBHEADER": tenant_name,
    "SITE_ICON": lambda request: static("reach/icon.svg"),
    "SITE_URL": None,
    "SHOW_LANGUAGES": True,
    "SHOW_VIEW_ON_SITE": False,
    "ENVIRONMENT_TITLE_PREFIX": title_prefix,
    "BORDER_RADIUS": "8px",
    "COLORS": {"primary": dict(zip(_WEIGHTS, _TEAL.split(), strict=True))},
    "STYLES": [lambda request: static("reach/admin.css"), lambda request: static("reach/audit.css")],
    "SCRIPTS": [lambda request: static("reach/admin.js")],
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": lambda request: static("reach/icon.svg")}],
    "ACCOUNT": {"navigation": [{"title": _("Password and keys"), "link": "/account/"}]},
    "DASHBOARD_CALLBACK": "gateway.admin.dashboard.overview",
    "GLOBAL_CALLBACK": "reach_site.theme.banner",
    "SIDEBAR": {"navigation": navigation},
}
