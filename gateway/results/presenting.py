"""Fits a successful result to a model's context."""

from typing import Any

from jmespath.exceptions import JMESPathError

from gateway.call import Call
from gateway.compiled import compiled
from gateway.envelope import Detail, Result
from gateway.results import stored
from gateway.results.judging import searched
from gateway.results.shortening import shortened, with_short_lists
from gateway.results.summaries import summarised
from reach import strict_json
from reach.arguments import budget
from reach.arguments.problems import explain
from registry import wording
from registry.definitions.guards import Response

OWNER_SUMMARY_CHARS = 1000
MAX_MISMATCHES = 3
# Validating is slow, so `returns` is checked on a large result's first items only.
CHECKED_ITEMS = 50
CHECKED_CHARS = 100_000


def present(call: Call, result: Result) -> Result:
    if result["status"] != "ok":
        return with_fallback(call, result)
    definition, data = call.definition, result.get("data")
    call.whole_data, text = data, strict_json.dumps(data)
    shown = result | trimmed(data, text, definition.response)
    if shown.get("truncated") and (result_id := stored.keep(call, text)):
        shown["result_id"] = result_id
    if own := _owner_summary(definition.response, data) | result.get("summary", {}):
        shown["summary"] = shown.get("summary", {}) | own
    if mismatches := _mismatches(call, data, len(text)):
        shown["returns_mismatch"] = mismatches
    if sentence := wording.fill(definition.natural_language_fallback, data, call.model_arguments):
        shown["message"] = sentence
    call.watch.lap("shape")
    return shown


def with_fallback(call: Call, result: Result) -> Result:
    if result["status"] in ("unavailable", "timeout") and call.found and call.definition.fallback_text:
        return result | Result(status=result["status"], message=call.definition.fallback_text)
    return result


def trimmed(data: Any, text: str, limits: Response) -> Result:
    if len(text) > limits.max_chars:
        short = shortened(data, limits.max_items, limits.max_chars)
    elif text.count(",") < limits.max_items or (short := with_short_lists(data, limits.max_items)) == data:
        return Result(status="ok", data=data)
    return Result(status="ok", data=short, truncated=True, summary=summarised(data, short))


def _owner_summary(response: Response, data: Any) -> dict[str, Any]:
    try:
        found = searched(response.summary, data) if response.summary else None
    except JMESPathError:
        return {}
    named = found if isinstance(found, dict) else {} if found is None else {"value": found}
    return dict(shortened(named, response.max_items, OWNER_SUMMARY_CHARS)) if named else {}


def _mismatches(call: Call, data: Any, chars: int) -> list[Detail]:
    if not (schema := compiled(call.tool).returns):
        return []
    try:
        with budget.limited():
            problems = explain(
                schema, with_short_lists(data, CHECKED_ITEMS) if chars > CHECKED_CHARS else data, MAX_MISMATCHES
            )
    except (budget.Exhausted, RecursionError):
        return []
    # The mask, and not the service, made those fields text.
    masks = {name.rpartition(".")[2].lower() for name in call.definition.response.mask}
    problems = [problem for problem in problems if problem.field.rpartition(".")[2].lower() not in masks]
    return [{"field": problem.field, "message": problem.message[:200]} for problem in problems]
