"""What the three logs' pages share: filters, paging and export. Nothing here can change a row."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.widgets import INPUT_CLASSES

from gateway.admin.paging import Page, Position, Search
from gateway.admin.spreadsheet import as_csv
from registry import access
from registry.admin import fields
from registry.admin.base import TenantAdmin, person_of
from registry.models import Account


class Day(forms.DateField):
    default_validators = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(9000, 1, 1))]

    def __init__(self, label: Any) -> None:
        widget = forms.DateInput({"type": "date", "class": " ".join(INPUT_CLASSES)})
        super().__init__(label=label, required=False, widget=widget)


class LogFilter(forms.Form):
    """A field named for a column asks for exactly that value."""

    q = fields.Text(_("Search"))
    since = Day(_("From"))
    until = Day(_("To"))
    before = forms.CharField(required=False, widget=forms.HiddenInput)

    hint: Any
    # Always shown. The other fields are folded away until one is used.
    main: tuple[str, ...]
    indexed: tuple[str, ...] = ()
    scanned: tuple[str, ...] = ()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields["q"].widget.attrs["placeholder"] = self.hint

    def clean_before(self) -> Position | None:
        try:
            return Position.parse(self.cleaned_data["before"]) if self.cleaned_data["before"] else None
        except ValueError:
            raise forms.ValidationError(_("This link is damaged. Search again.")) from None

    def shown(self) -> list[forms.BoundField]:
        return [self[name] for name in self.main]

    def folded(self) -> list[forms.BoundField]:
        dates_last = sorted(self.visible_fields(), key=lambda field: isinstance(field.field, Day))
        return [field for field in dates_last if field.name not in self.main]

    def unfolded(self) -> bool:
        return any(field.data for field in self.folded())

    def search(self, rows: QuerySet[Any], readable: Q) -> Search:
        given = self.cleaned_data
        for name in self.indexed:
            if given[name]:
                # Some indexes leave out empty values, and a database uses those only when told the same.
                rows = rows.filter(**{name: given[name]}).exclude(**{name: ""})
        if given["since"]:
            rows = rows.filter(at__gte=_midnight(given["since"]))
        if given["until"]:
            rows = rows.filter(at__lt=_midnight(given["until"] + timedelta(days=1)))
        exact = Q(**{name: given[name] for name in self.scanned if given[name]})
        return self.refine(rows, exact & readable)

    def refine(self, rows: QuerySet[Any], condition: Q) -> Search:
        """Applies `q` and the form's other fields."""
        raise NotImplementedError


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time()))


class LogAdmin(TenantAdmin):
    filter_form: type[LogFilter]
    list_template: str

    def readable(self, person: Account) -> Q:
        """Which of the tenant's rows."""
        return Q()

    def shown(self, person: Account, row: Any) -> Any:
        """The row, with what its list shows and without what the person may not see."""
        return row

    def row_page(self, request: HttpRequest, row: Any) -> HttpResponse:
        raise NotImplementedError

    def may_view(self, person: Account) -> bool:
        return access.reads_audit(person) or person.is_owner

    def may_change(self, person: Account, obj: Any = None) -> bool:
        return False

    def visible(self, person: Account) -> QuerySet[Any]:
        return self.model.objects.filter(self.readable(person), tenant=person.tenant.name)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("export/", self.export_view, "export"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        form, search = self._search(request)
        page = search.page(form.cleaned_data["before"]) if search else Page([], None)
        rows = [self.shown(person_of(request), row) for row in page.rows]
        title, filtered = capfirst(self.opts.verbose_name_plural), form.has_changed()
        context = {"form": form, "page": page, "rows": rows, "filtered": filtered, "empty_hint": self.empty_hint}
        return self.page(request, self.list_template, title, **context)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if not object_id or request.method == "POST":
            raise PermissionDenied
        return self.row_page(request, self.shown(person_of(request), self.found(request, object_id)))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        raise Http404

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        if not (search := self._search(request)[1]):
            return self.changelist_view(request)
        person = person_of(request)
        columns = [field.attname for field in self.opts.concrete_fields if field.name not in ("signature", "nonce")]

        def cells(row: Any) -> list[Any]:
            shown = self.shown(person, row)
            return [getattr(shown, column) for column in columns]

        lines = as_csv(columns, (map(cells, rows) for rows in search.everything()))
        name = f"{self.opts.db_table}-{timezone.localdate()}.csv"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=headers)

    def _search(self, request: HttpRequest) -> tuple[LogFilter, Search | None]:
        if not self.has_view_permission(request):
            raise PermissionDenied
        person, form = person_of(request), self.filter_form(request.GET)
        rows = self.model.objects.filter(tenant=person.tenant.name)
        return form, form.search(rows, self.readable(person)) if form.is_valid() else None
