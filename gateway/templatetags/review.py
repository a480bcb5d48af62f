from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html

from gateway.models import Entry
from gateway.review import exact

register = template.Library()
register.filter("exact", exact.value)
register.filter("prose", exact.text)

_TONES = {
    Entry.Status.PENDING: "info",
    Entry.Status.APPROVED: "info",
    Entry.Status.RUNNING: "info",
    Entry.Status.OK: "good",
    Entry.Status.UNKNOWN: "warn",
    Entry.Status.EXPIRED: "plain",
    Entry.Status.REJECTED: "plain",
}


@register.filter
def tone(entry: Entry) -> str:
    return _TONES.get(Entry.Status(entry.status), "bad")


@register.filter
def clock(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"


@register.filter
def relative(moment: datetime) -> str:
    """The page's script words it and keeps it running. It counts from the server's clock, as a phone's may be off."""
    seconds = round((moment - timezone.now()).total_seconds())
    markup = '<time datetime="{0}" title="{1}" data-seconds="{2}">{1}</time>'
    return format_html(markup, moment.isoformat(), clock(moment), seconds)
