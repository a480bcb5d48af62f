"""A scripted model on loopback. It speaks OpenAI's Chat Completions and Responses, and Anthropic's Messages."""

import json
import uuid

from tests.support.upstream import Answer, Upstream


def call(tool, /, **arguments):
    return {"name": tool, "arguments": arguments}


class Model(Upstream):
    """`replies` maps a user's sentence to the model's steps.

    A step is text, a call, a list of calls, an `Answer`, or a function that makes one of those from the tool results
    that the model has been sent since that sentence. After the last step it answers with those results, as JSON.
    """

    def __init__(self, replies=None):
        super().__init__()
        self.replies = dict(replies or {})
        self.script(self._answer)

    @property
    def environment(self):
        """Points the official clients here, whatever their default address is."""
        keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "scripted")
        return keys | {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url}

    @property
    def requests(self):
        return [received.json for received in self.received]

    def _answer(self, received):
        body = received.json
        sentence, taken, results = _turn(body.get("messages") or body["input"])
        if sentence not in self.replies:
            return Answer({"error": {"message": f"The script has no reply to {sentence!r}."}}, 400)
        steps = self.replies[sentence]
        step = steps[taken] if taken < len(steps) else json.dumps(results, ensure_ascii=False)
        step = step(results) if callable(step) else step
        if isinstance(step, Answer):
            return step
        text, calls = (step, []) if isinstance(step, str) else (None, step if isinstance(step, list) else [step])
        shape = {"completions": _completion, "responses": _response, "messages": _message}[received.path.split("/")[-1]]
        return Answer({"id": _id(), "model": body["model"]} | shape(text, calls))


def _turn(messages):
    """The user's last sentence, the steps that the model has taken since, and the tool results."""
    sentence, taken, results, speaking = None, 0, [], False
    for message in [{"role": "user", "content": messages}] if isinstance(messages, str) else messages:
        content, role = message.get("content"), message.get("role")
        was_speaking, speaking = speaking, role == "assistant" or message.get("type") == "function_call"
        if speaking:
            taken += not was_speaking
        elif role == "tool" or message.get("type") == "function_call_output":
            results.append(_result(content or message["output"]))
        elif role == "user" and isinstance(content, list):
            results += [_result(block["content"]) for block in content]
        elif role == "user" and not (words := content.split("\n\n")[-1]).startswith("[From the application]"):
            sentence, taken, results = words, 0, []
    return sentence, taken, results


def _result(content):
    return json.loads(content if isinstance(content, str) else content[0]["text"])


def _id():
    return uuid.uuid4().hex[:12]


def _written(call):
    arguments = call["arguments"]
    return call | {"arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}


def _completion(text, calls):
    tool_calls = [{"id": _id(), "type": "function", "function": _written(each)} for each in calls]
    message = {"role": "assistant", "content": text} | ({"tool_calls": tool_calls} if calls else {})
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37},
    }


def _response(text, calls):
    words = [{"type": "output_text", "text": text, "annotations": []}]
    said = [{"type": "message", "id": _id(), "role": "assistant", "status": "completed", "content": words}]
    called = [{"type": "function_call", "id": _id(), "call_id": _id(), **_written(each)} for each in calls]
    return {"object": "response", "created_at": 1, "status": "completed", "output": called or said}


def _message(text, calls):
    uses = [{"type": "tool_use", "id": _id(), "name": each["name"], "input": each["arguments"]} for each in calls]
    return {
        "type": "message",
        "role": "assistant",
        "content": uses or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 30, "output_tokens": 7},
    }
