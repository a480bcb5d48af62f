"""The editor's cards for every key of a tool but its target and its parameters."""

from typing import Any

from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from registry.admin.tools.fields import Choice, Condition, Items, Json, Number, Pairs, Setting, Switch
from registry.admin.tools.patching import Document, PatchForm, Section, put

_LOOKUP = {"list": "lookup-tools"}
_LOOKUP_ARGUMENTS = _("One a line: the lookup's parameter, then an expression for its value.")


class Basics(Section):
    title = _("What it is")
    hint = _("A model chooses a tool by its name and description alone.")
    icon = "label"

    name = Setting(
        "name",
        _("Name"),
        _("Service, verb, object. It cannot be changed later."),
        example="shop_query_order",
        code=True,
    )
    keywords = Items(
        "keywords", _("Keywords"), _("A search that holds one puts this tool first."), example=_("order, parcel")
    )
    description = Setting(
        "description",
        _("Description"),
        example=_("What it does, when to use it, and what comes back."),
        lines=2,
        span=6,
    )


class Approval(Section):
    title = _("Approval")
    hint = _("A call that needs approval is held, and runs once after a person agrees.")
    icon = "approval"

    confirmation = Choice(
        "confirmation_required",
        _("Needs approval"),
        options={
            None: pgettext_lazy("needs approval", "Never"),
            True: _("Always"),
            "when": _("When a condition holds"),
        },
    )
    condition = Condition("confirmation_required", _("Condition"), example="args.amount > 100")
    by = Choice("approval.by", _("Approved by"), options={None: _("A reviewer"), "user": _("The end user")})
    reviewers = Items(
        "approval.reviewers", _("Reviewer groups"), example=_("Any reviewer"), attrs={"list": "reviewer-groups"}
    )
    impact = Setting(
        "approval.impact",
        _("What the call does"),
        _("Shown to whoever approves. {name} stands for an argument."),
        example=_("Refunds {amount} on {order_id}"),
        span=6,
    )
    quorum = Number("approval.quorum", _("Approvals needed"), example=1, rare=True)
    expires_seconds = Number("approval.expires_seconds", _("Expires after (s)"), example=3600, rare=True)
    preview_tool = Setting(
        "approval.preview.tool", _("Preview with the tool"), span=2, code=True, rare=True, attrs=_LOOKUP
    )
    preview_arguments = Pairs(
        "approval.preview.arguments",
        _("Arguments of the preview"),
        _LOOKUP_ARGUMENTS,
        example="order_id: args.order_id",
        rare=True,
    )

    def current(self, name: str) -> Any:
        value = super().current(name)
        if name == "confirmation":
            return "when" if isinstance(value, str) else value or None
        return None if name == "condition" and not isinstance(value, str) else value

    def clean(self) -> None:
        super().clean()
        self.is_reconditioned = bool(self.edits.keys() & {"confirmation", "condition"})
        self.edits = {name: value for name, value in self.edits.items() if name not in ("confirmation", "condition")}
        if self.cleaned_data.get("confirmation") == "when" and not self.cleaned_data.get("condition"):
            self.add_error("condition", gettext("Say when approval is needed."))

    def write(self, document: Document) -> None:
        super().write(document)
        if self.is_reconditioned:
            mode = self.cleaned_data.get("confirmation")
            put(document, "confirmation_required", self.cleaned_data.get("condition") if mode == "when" else bool(mode))


class Rule(PatchForm):
    allow_if = Condition("allow_if", _("Allow a call only if"), example="args.amount <= 500")
    message = Setting("message", _("Otherwise tell the model"), example=_("Over 500 needs an admin."), span=6)


class Permission(Section):
    title = _("Permissions")
    hint = _("Which agents and end users may make which calls.")
    icon = "shield_person"
    folded = True
    row, rows_key, add_label = Rule, "permission.rules", _("Add a rule")

    level = Choice(
        "permission.level",
        _("Level that an agent needs"),
        options={
            None: _("As the method implies"),
            "read": _("Read"),
            "write": _("Write"),
            "admin": pgettext_lazy("level", "Admin"),
        },
    )
    roles = Items("permission.roles", _("Roles"), _("Any one of them is enough."), example=_("Anyone"))


class Check(PatchForm):
    argument = Setting("argument", _("Parameter"), example="order_id", code=True, attrs={"list": "parameter-names"})
    tool = Setting("tool", _("Look it up with the tool"), code=True, attrs=_LOOKUP)
    arguments = Pairs("arguments", _("Arguments of the lookup"), _LOOKUP_ARGUMENTS, example="order_id: args.order_id")
    exists_if = Setting(
        "exists_if", _("It exists if"), _("When empty, only a 404 says it does not."), example="data.found", code=True
    )
    message = Setting("message", _("Otherwise tell the model"), example=_("No such order."))


class Checks(Section):
    title = _("Checks")
    hint = _("Make sure that an order or a customer exists before the call is sent.")
    icon = "fact_check"
    folded = True
    row, rows_key, add_label = Check, "checks", _("Add a check")


class Reply(Section):
    title = _("Reply and masking")
    hint = _("What the model gets back, and what stays hidden.")
    icon = "visibility_off"
    folded = True

    mask = Items("response.mask", _("Masked fields of the reply"), _("By name, at any depth."), example="phone, email")
    sensitive = Items("sensitive", _("Arguments masked in the audit"), example="id_number")
    select = Setting(
        "response.select",
        _("Part of the reply to keep"),
        _("JMESPath. After a try, you can tick the fields instead."),
        example=_("All of it"),
        code=True,
    )
    success_if = Setting(
        "response.success_if",
        _("It succeeded if"),
        _("For services that answer 200 to a failure."),
        example="body.code == 0",
        code=True,
    )
    max_items = Number("response.max_items", _("Most items of a list"), example=20, rare=True, span=3)
    max_chars = Number("response.max_chars", _("Most characters"), example=4000, rare=True, span=3)
    summary = Setting(
        "response.summary",
        _("Summary"),
        _("JMESPath over the whole result, before it is trimmed."),
        example="{total: sum(items[].amount)}",
        code=True,
        rare=True,
        span=6,
    )
    returns = Json("returns", _("JSON Schema of the result"), _("Shown to models. A mismatch is flagged."), rare=True)


class Wording(Section):
    title = _("Wording")
    hint = _("Your own sentences for success and failure.")
    icon = "chat"
    folded = True

    natural_language_fallback = Setting(
        "natural_language_fallback",
        _("On success"),
        _("{name} stands for a field of the reply or an argument."),
        example=_("Refund {refund_id} is on its way."),
    )
    fallback_text = Setting(
        "fallback_text", _("When the service is down"), example=_("Refunds are down; try again later.")
    )
    error_texts = Pairs(
        "errors", _("For a status code"), _("One a line."), example=_("409: This order was refunded already.")
    )


class Limits(Section):
    title = _("Limits and retries")
    hint = _("How often it may be called, and when a call may be sent again.")
    icon = "speed"
    folded = True

    per_minute = Number("rate_limit.max_calls_per_minute", _("Calls a minute"), example=_("No limit"))
    per_user = Number("rate_limit.per_user", _("Calls a minute for each end user"), example=_("No limit"))
    per_session = Number("rate_limit.per_session", _("Calls a minute for each session"), example=_("No limit"))
    max_concurrency = Number("max_concurrency", _("Calls at once"), example=_("No limit"))
    retries = Number("retries", _("Retries"), example=2)
    dedupe_seconds = Number("dedupe_seconds", _("Ignore a repeated write for (s)"), example=60)
    read_only = Choice(
        "read_only",
        _("Reads or writes"),
        options={None: _("As the method implies"), True: _("It only reads"), False: _("It changes something")},
    )
    is_idempotent = Choice(
        "is_idempotent",
        _("Safe to send twice"),
        options={None: _("Only if it only reads"), True: _("Yes"), False: _("No")},
    )


class Cache(Section):
    title = _("Cache")
    hint = _("Reuse the reply to a read for a while.")
    icon = "cached"
    folded = True

    cache_ttl = Number("cache.ttl", _("Keep a reply for (s)"), example=_("Not at all"))
    cache_enabled = Choice(
        "cache.enabled",
        _("Use the cache"),
        options={None: _("If it has a time"), True: _("Yes"), False: _("No")},
        span=2,
    )
    cache_key_by = Setting("cache.key_by", _("Key it by"), example=_("Every argument"), code=True, span=2)
    cache_shared = Switch("cache.shared", _("Share replies between end users"), span=6)


GUARDS: list[type[Section]] = [Approval, Permission, Checks, Reply, Wording, Limits, Cache]
