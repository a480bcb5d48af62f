from typing import Any

from django import template
from django.utils import timezone

from gateway.models import Notice
from registry.models import Agent, Channel

register = template.Library()

SHOWN = 8


@register.inclusion_tag("admin/notices/recent.html")
def recent_notices(destination: Agent | Channel) -> dict[str, Any]:
    own = Notice.objects.filter(**{"agent" if isinstance(destination, Agent) else "channel": destination})
    notices = own.exclude(state=Notice.State.NEEDLESS).exclude(attempts=0, due_at__gt=timezone.now())
    return {"notices": notices.defer("encrypted_body").order_by("-pk")[:SHOWN]}
