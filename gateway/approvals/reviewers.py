"""Who may decide which call. The inbox, the API and notifications all ask here."""

from django.db.models import Q, QuerySet

from gateway.models import Entry
from registry import grants
from registry.models import Account

_REVIEW = "review_tool"


def reviewable(person: Account) -> QuerySet[Entry]:
    """The tenant's entries whose tool names one of the person's groups, or no group."""
    if not (person.is_reviewer and person.is_active):
        return Entry.objects.none()
    _, reviewed = grants.rows(_REVIEW)
    open_to_all = Q(tool=None) | ~Q(tool__in=reviewed.values("content_object"))
    return Entry.objects.filter(open_to_all | grants.held(person, _REVIEW, "tool"), tenant_id=person.tenant_id)


def reviewers_of(entry: Entry) -> list[Account]:
    people = Account.objects.filter(tenant_id=entry.tenant_id, is_reviewer=True, is_active=True)
    if groups := reviewing_groups(entry):
        people = people.filter(groups__in=groups).distinct()
    return [person for person in people if not is_own_request(person, entry)]


def reviewing_groups(entry: Entry) -> list[int]:
    """The ids of Django groups. Empty means any reviewer."""
    return list(grants.rows(_REVIEW)[1].filter(content_object=entry.tool_id).values_list("group", flat=True))


def is_own_request(person: Account, entry: Entry) -> bool:
    names = {name.casefold() for name in (person.end_user_id, person.username, person.email) if name}
    return entry.person_id == person.pk or entry.user_id.strip().casefold() in names
