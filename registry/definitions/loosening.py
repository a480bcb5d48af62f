"""In what ways one definition guards its calls less than another. What cannot be shown to be as strict counts."""

from collections.abc import Collection, Iterator

from django.utils.translation import gettext as _

from registry.definitions.base import LEVELS
from registry.definitions.tools import ToolDefinition


def loosenings(before: ToolDefinition, after: ToolDefinition) -> list[str]:
    kinds = (_permission, _arguments, _approval, _limits, _repeats, _privacy)
    return [sentence for kind in kinds for sentence in kind(before, after)]


def _permission(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    if LEVELS.index(after.level) < LEVELS.index(before.level):
        yield _("Agents of a lower level may call it.")
    if _widens(before.permission.roles, after.permission.roles):
        yield _("More roles may call it.")
    kept = {rule.allow_if for rule in after.permission.rules}
    for rule in before.permission.rules:
        if rule.allow_if not in kept:
            yield _("The rule “%s” is changed or gone.") % rule.allow_if


def _arguments(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    kept = [(check.tool, check.arguments, check.argument, check.exists_if) for check in after.checks]
    for check in before.checks:
        if (check.tool, check.arguments, check.argument, check.exists_if) not in kept:
            yield _("The check of “%s” is changed or gone.") % check.argument
    for name, source in before.inject.items():
        if after.inject.get(name) != source:
            yield _("The server no longer sets “%s” in the same way.") % name
    # A rule on `amount` guards nothing once another argument is sent in its place.
    conditions = before.inject or before.checks or before.permission.rules
    if (conditions or isinstance(before.confirmation_required, str)) and _is_rewired(before, after):
        yield _("Its guards depend on arguments, and those are now sent differently.")


def _is_rewired(before: ToolDefinition, after: ToolDefinition) -> bool:
    old, new = before.endpoint, after.endpoint
    if not old or not new:
        return before.aim != after.aim
    return old.url != new.url or any(old.destination(name) != new.destination(name) for name in before.argument_names)


def _approval(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    if not before.confirmation_required:
        return
    if after.confirmation_required not in (True, before.confirmation_required):
        yield _("Calls that needed approval may run without it.")
        return
    old, new = before.approval, after.approval
    if old.by == "reviewer" and new.by == "user":
        yield _("The end user confirms in place of a reviewer.")
    elif _widens(old.reviewers, new.reviewers):
        yield _("More people may approve its calls.")
    if new.quorum < old.quorum:
        yield _("Fewer approvals are needed.")
    if new.expires_seconds > old.expires_seconds:
        yield _("A held call stays open for longer.")
    if (old.preview and not new.preview) or (old.impact and not new.impact):
        yield _("Whoever approves a call is told less about it.")


def _limits(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    old, new = ([*tool.rate_limit.model_dump().values(), tool.max_concurrency] for tool in (before, after))
    if any(was and (not now or now > was) for was, now in zip(old, new, strict=True)):
        yield _("A limit on calls is higher or gone.")


def _repeats(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    if before.is_read:
        return
    if after.is_read:
        yield _("A write is now treated as a read.")
    elif (after.may_repeat and not before.may_repeat) or after.dedupe_seconds < before.dedupe_seconds:
        yield _("A write may be repeated where it could not be before.")


def _privacy(before: ToolDefinition, after: ToolDefinition) -> Iterator[str]:
    if shown := [name for name in before.response.mask if name not in after.response.mask]:
        yield _("These fields of the reply are no longer masked: %s") % ", ".join(shown)
    if shown := [name for name in before.sensitive if name not in after.sensitive]:
        yield _("These arguments are no longer masked in the audit: %s") % ", ".join(shown)
    if _shares_replies(after) and not _shares_replies(before):
        yield _("One end user may get a reply that was cached for another.")


def _shares_replies(tool: ToolDefinition) -> bool:
    return bool(tool.cache.seconds) and tool.cache.shared


def _widens(before: Collection[str], after: Collection[str]) -> bool:
    """Of lists in which no entry means anyone."""
    return bool(before) and not (after and set(after) <= set(before))
