"""An OpenAI-compatible Chat Completions endpoint, and the calls in its replies."""

import os
import re
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx

from reach import formats, model_output, strict_json
from reach.client.exchange import bearer, checked_url, exchange, json_bytes, run
from reach.errors import ModelError
from reach.formats import ProviderCall

DEFAULT_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-4o-mini"
RETRIES = 2

Message = dict[str, Any]

_FULL = re.compile(r"context[ _](length|window|size)|maximum context|(prompt|input) is too long|input length", re.I)


class ContextFull(ModelError):
    pass


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[ProviderCall]
    # As it goes back to the model in the next request.
    message: Message
    usage: dict[str, int]
    milliseconds: float


class Model:
    def __init__(
        self, api_key: str | None, name: str | None, base_url: str | None, temperature: float | None, timeout: float
    ) -> None:
        self.name = name or os.environ.get("OPENAI_MODEL") or DEFAULT_MODEL
        self._url = checked_url(base_url or os.environ.get("OPENAI_BASE_URL") or DEFAULT_URL, "base_url")
        self._key = (api_key or os.environ.get("OPENAI_API_KEY", "")).strip()
        self._options = {} if temperature is None else {"temperature": temperature}
        headers = {"Content-Type": "application/json"} | ({"Authorization": bearer(self._key)} if self._key else {})
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))

    def ask(self, messages: list[Message], tools: list[Message], *, may_call: bool = True) -> Reply:
        """Raises ModelError."""
        body = {"model": self.name, "messages": messages, **self._options}
        if tools:
            body |= {"tools": tools} | ({} if may_call else {"tool_choice": "none"})
        began = time.perf_counter()
        response = self._post(body)
        milliseconds = round((time.perf_counter() - began) * 1000, 2)
        try:
            completion = response.json()
            choice = completion["choices"][0]
            text = _spoken(choice["message"].get("content"))
            calls = formats.calls_in("openai", choice)
            counts = (completion.get("usage") or {}).get
        except (ValueError, LookupError, TypeError, AttributeError):
            sentence = f"{self._url} did not answer with a chat completion: {self._quoted(response)}"
            raise ModelError(sentence, response.status_code) from None
        if not calls and (calls := _written_calls(text, choice, {tool["function"]["name"] for tool in tools})):
            text = ""
        calls = _with_distinct_ids(calls) if may_call else []
        counted = {"input_tokens": counts("prompt_tokens"), "output_tokens": counts("completion_tokens")}
        usage = {name: count for name, count in counted.items() if isinstance(count, int)}
        return Reply(text, calls, _message(choice["message"], text, calls), usage, milliseconds)

    def close(self) -> None:
        self._http.close()

    def _post(self, body: dict[str, Any]) -> httpx.Response:
        request = self._http.build_request("POST", f"{self._url}/chat/completions", content=json_bytes(body))
        outcome = run(exchange(request, RETRIES, repeatable=True), self._http)
        if not isinstance(outcome, httpx.Response):
            cause = str(outcome) or type(outcome).__name__
            raise ModelError(f"The model at {self._url} did not answer: {cause}") from outcome
        if not outcome.is_success:
            is_full = outcome.status_code == 413 or (outcome.status_code in (400, 422) and _FULL.search(outcome.text))
            sentence = f"The model at {self._url} answered {outcome.status_code}: {self._quoted(outcome)}"
            raise (ContextFull if is_full else ModelError)(sentence, outcome.status_code)
        return outcome

    def _quoted(self, response: httpx.Response) -> str:
        return (response.text.replace(self._key, "***") if self._key else response.text)[:500]


def _spoken(content: Any) -> str:
    """Without the reasoning that some servers leave before the answer."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    text = (content or "").split("</think>", 1)[-1].strip()
    return "" if text.startswith("<think>") else text


def _written_calls(text: str, choice: Message, offered: Collection[str]) -> list[ProviderCall]:
    """A server with no parser for its model's markup leaves calls in the text. An answer may also just quote JSON."""
    is_marked = "<tool_call>" in text
    try:
        found = model_output.read_calls(text, may_be_answer=True)
    except model_output.Unreadable as error:
        return [ProviderCall(None, "unreadable", None, str(error))] if is_marked else []
    if not is_marked and not all(set(model_output.names_to_try(call.name)) & set(offered) for call in found):
        return []
    listed = [{"function": {"name": call.name, "arguments": call.arguments}} for call in found]
    return formats.calls_in("openai", choice | {"message": {"role": "assistant", "tool_calls": listed}})


def _with_distinct_ids(calls: list[ProviderCall]) -> list[ProviderCall]:
    if len({call.id for call in calls if call.id}) == len(calls):
        return calls
    # Nine letters and digits, which is all that Mistral accepts.
    return [replace(call, id=uuid.uuid4().hex[:9]) for call in calls]


def _message(given: Message, text: str, calls: list[ProviderCall]) -> Message:
    message: Message = {"role": "assistant", "content": text}
    if not calls:
        return message
    # Thinking models want their reasoning and its signatures back with the results.
    message |= {key: given[key] for key in ("reasoning_content", "reasoning_details") if given.get(key)}
    originals = given.get("tool_calls") or [{}] * len(calls)
    message["tool_calls"] = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _as_json(call.arguments)}}
        | ({"extra_content": original["extra_content"]} if "extra_content" in original else {})
        for call, original in zip(calls, originals, strict=True)
    ]
    return message


def readable(arguments: Any) -> Any:
    """The arguments as an object, or as they were written if they are none."""
    with suppress(model_output.Unreadable):
        return model_output.read_arguments(arguments, strict_json.MAX_DEPTH)
    return arguments


def _as_json(arguments: Any) -> str:
    """Servers refuse a conversation that holds arguments which are not JSON."""
    read = readable(arguments)
    return strict_json.dumps(read if isinstance(read, dict) else {})
