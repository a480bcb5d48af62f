import json
import re

import pytest
from django.test import Client
from jsonschema import Draft202012Validator

from tests.support.world import INTEGER

EVENTS = "/reach/conversations/{session_id}/events"


@pytest.fixture(scope="module")
def description(database):
    return Client().get("/docs/openapi.json").json()


def check(description, content, value):
    schema = content["application/json"]["schema"] | {"components": description["components"]}
    Draft202012Validator(schema).validate(value)


def test_real_replies_fit_their_description(world, description):
    world.publish("stock", "GET /stock", {"count": INTEGER}, retries=0, returns={"type": "array"})
    calls = [{"name": "stock", "arguments": {"count": count, "extra": 1}} for count in ("5", "many")]
    requests = [
        *[("post", "/reach/execute", body, None) for body in (*calls, {"name": "other"}, {"model_output": "Hi"}, {})],
        ("post", "/reach/execute", b" " * 2_000_000, None),
        ("post", EVENTS, {"events": [{"kind": "user", "content": "Hi"}]}, None),
        *[("get", "/reach/tools", None, key) for key in (None, "wrong", world.agent_key("bot", confirm=True))],
        ("post", "/reach/batch", {"calls": calls, "format": "gemini"}, None),
        *[("post", "/reach/search", {"query": "stock", "format": form}, None) for form in (None, "openai")],
        *[("post", "/reach/route", {"query": query}, None) for query in ("stock", "")],
        *[("post", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": name}, None) for name in ("tools/list", "other", 5)],
        ("get", "/healthz", None, None),
    ]
    statuses = set()

    for method, path, body, key in requests:
        reply = world.request(method.upper(), path.format(session_id="s1"), body, key=key)
        statuses.add(reply.status_code)
        check(
            description,
            description["paths"][path][method]["responses"][str(reply.status_code)]["content"],
            reply.json(),
        )

    assert statuses == {200, 400, 401, 403, 413}


@pytest.mark.parametrize("path", ["/reach/execute", "/reach/batch", "/reach/search", "/reach/route", "/mcp", EVENTS])
def test_the_examples_fit_their_description_and_are_accepted(world, description, path):
    content = description["paths"][path]["post"]["requestBody"]["content"]

    for example in content["application/json"]["examples"].values():
        check(description, content, example["value"])
        assert world.request("POST", path.format(session_id="s1"), example["value"]).status_code == 200


def test_every_reference_in_the_description_leads_to_a_valid_schema(description):
    schemas = description["components"]["schemas"]

    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(description))) <= {
        f"#/components/schemas/{name}" for name in schemas
    }
