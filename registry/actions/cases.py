from django.utils.translation import gettext as _

from audit import masking
from audit.models import ChangeLog
from reach import strict_json
from registry import access
from registry.actions.base import Actor, State, by_names, changing, record
from registry.definitions.cases import Case, checked_case
from registry.errors import NotAllowed, invalid
from registry.models import EvalCase, Tool


@changing()
def save_case(actor: Actor, case: Case, stored: EvalCase | None = None) -> EvalCase:
    """Adds the case, or puts it in the place of `stored`."""
    if stored:
        _must_edit(actor, stored)
    if not case.tool and not actor.operates:
        raise invalid("tool", _("Choose a tool. Only operators keep cases that expect none."))
    tools = access.editable_tools(actor.person) if actor.person else Tool.objects.filter(tenant=actor.tenant)
    tool = by_names(tools, [case.tool], "tool")[0] if case.tool else None
    case = checked_case(case, {tool.name: tool.latest.definition} if tool else {})
    if EvalCase.objects.filter(tenant=actor.tenant, sentence=case.key).exclude(pk=stored.pk if stored else 0).exists():
        raise invalid("sentence", _("Another case has this sentence."))
    before = stored.document if stored else None
    stored = stored or EvalCase(tenant=actor.tenant)
    stored.sentence, stored.tool = case.key, tool
    stored.details = strict_json.dumps(case.model_dump(include={"arguments", "tags"}, exclude_defaults=True))
    stored.save()
    record(actor, ChangeLog.Kind.CASE, f"#{stored.pk}", _masked(before), _masked(stored.document))
    return stored


@changing()
def delete_case(actor: Actor, stored: EvalCase) -> None:
    _must_edit(actor, stored)
    record(actor, ChangeLog.Kind.CASE, f"#{stored.pk}", _masked(stored.document), None)
    stored.delete()


def _must_edit(actor: Actor, stored: EvalCase) -> None:
    if actor.person and not access.editable_cases(actor.person).filter(pk=stored.pk).exists():
        raise NotAllowed(_("You may not change this case."))


def _masked(document: State) -> State:
    """People paste in what a customer said, and an audit row can never be corrected."""
    return document and {
        key: masking.text(value) if isinstance(value, str) else masking.payload(value)
        for key, value in document.items()
    }
