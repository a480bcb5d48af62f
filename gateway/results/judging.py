"""What an exchange means for the model. The data of a success is masked and selected, but still whole."""

import json
import math
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from gateway.call import Call
from gateway.envelope import Result
from gateway.resilience.retries import Exchange
from gateway.results.masking import masked
from gateway.results.shortening import shortened
from gateway.runners.base import Answered, MaybeSent, NotSent, Verdict
from reach import strict_json
from registry import expressions

REASON_CHARS = 1000
MAY_HAVE_HAPPENED = (
    "The action may or may not have happened. Do not try it again; tell the user that a person will check it."
)
# Where services that fail inside a 200 put their own code.
_CODE_FIELDS = ("code", "errcode", "error_code", "errorCode", "status")


def judge(call: Call, exchange: Exchange) -> Result:
    last, doubtful = exchange.last, exchange.doubtful
    result = judge_answer(call, last) if isinstance(last, Answered) else _unanswered(last)
    if result["status"] in ("ok", "unknown") or not doubtful:
        return result
    # A later refusal does not undo an earlier attempt: the retry of a DELETE that worked gets a 404.
    if not call.definition.is_read:
        return unknown(judge_answer(call, doubtful) if isinstance(doubtful, Answered) else _unanswered(doubtful))
    return result | Result(status="error") if result["status"] == "unavailable" else result


def unknown(failure: Result) -> Result:
    result = Result(status="unknown", error=f"{MAY_HAVE_HAPPENED} {failure['error']}")
    return result | Result(status="unknown", message=failure["message"]) if "message" in failure else result


def judge_answer(call: Call, answer: Answered) -> Result:
    call.answer, call.reply = answer, masked(answer.data, call.definition.response.mask)
    if answer.verdict is Verdict.OK:
        result = _success(call, answer)
        if answer.incomplete and result["status"] == "ok":
            result |= Result(status="ok", truncated=True, summary={"incomplete": answer.incomplete})
        return result
    result = _failure(call, answer.reason, [answer.code])
    if answer.verdict is Verdict.THROTTLED:
        result |= Result(status="rate_limited", retryable=True, retry_after=math.ceil(answer.retry_after or 1))
    elif answer.verdict is Verdict.FAILED:
        result["retryable"] = True
        if answer.retry_after:
            result["retry_after"] = math.ceil(answer.retry_after)
        if fallback := call.definition.fallback_text:
            result.setdefault("message", fallback)
    return result


def _unanswered(outcome: NotSent | MaybeSent) -> Result:
    if isinstance(outcome, MaybeSent):
        return Result(status="timeout" if outcome.timed_out else "error", error=outcome.reason, retryable=True)
    error = f"{outcome.reason} Nothing was sent."
    return Result(status="error" if outcome.permanent else "unavailable", error=error, retryable=not outcome.permanent)


def _success(call: Call, answer: Answered) -> Result:
    response = call.definition.response
    reply = {"body": answer.data, "data": answer.data}
    succeeded = expressions.verdict(response.success_if, call.variables | reply) if response.success_if else True
    if succeeded is None:
        failure = _failure(call, "The service's reply does not say whether it succeeded.", [])
        return failure if call.definition.is_read else unknown(failure)
    if not succeeded:
        return _failure(call, "The service reported a failure.", [])
    try:
        return Result(status="ok", data=searched(response.select, call.reply) if response.select else call.reply)
    except JMESPathError:
        reason = "The reply does not have the shape that this tool selects from."
        # A write has happened all the same, and `error` would invite the model to repeat it.
        return Result(status="error", error=reason) if call.definition.is_read else Result(status="ok", message=reason)


def searched(expression: str, data: Any) -> Any:
    """Raises JMESPathError."""
    try:
        found = jmespath.search(expression, data)
        # Only functions, literals and references can make a value that JSON lacks.
        if any(sign in expression for sign in "(`&"):
            json.dumps(found, allow_nan=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise JMESPathError(str(error)) from error
    return found


def _failure(call: Call, reason: str, codes: list[str]) -> Result:
    said = shortened(call.reply, max_items=10, max_chars=REASON_CHARS)
    text = said if isinstance(said, str) else strict_json.dumps(said)
    result = Result(status="error", error=reason if said in (None, {}, "") else f"{reason} It said: {text}")
    own_codes = [str(call.reply.get(field)) for field in _CODE_FIELDS] if isinstance(call.reply, dict) else []
    if wording := next(filter(None, map(call.definition.errors.get, [*own_codes, *codes])), None):
        result["message"] = wording
    return result
