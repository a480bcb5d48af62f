"""Whatever is given, an importer gives a usable tool or a refusal, in time and memory that fit the input."""

import contextlib
import json
import random
import shlex
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.definitions import ServiceDefinition
from registry.definitions.checks import checked_tool
from registry.errors import Invalid
from registry.importers.curl.options import read_command
from registry.importers.curl.tools import Drafter
from registry.importers.curl.words import split
from registry.importers.openapi import document as limits
from registry.importers.openapi.document import Description, TooComplex
from registry.importers.openapi.tools import Converter
from tests.support.openapi import body, document, obj, parameter, ref

SHOP = ServiceDefinition.parse({"name": "shop", "base_url": "https://shop.example.com"})
LEAVES = [None, True, False, 0, -1, 1.5, 10**400, "", "x", "(", "null", "string", "object", "array", "integer", [], {}]
LEAVES += ["query", "path", "header", "body", "formData", "deepObject", "matrix", "pipes", "binary", "#/", "#/paths"]
LEAVES += [ref("A"), ref("B"), ref("C"), ref("Gone"), ["a", "b"], [ref("A"), ref("B")], [{"type": "null"}, ref("C")]]
KEYS = "type enum const items properties required allOf oneOf anyOf nullable readOnly $ref pattern minimum minLength"
KEYS += " exclusiveMinimum multipleOf format default example examples additionalProperties a b name in schema style"
KEYS += (
    " explode content collectionFormat description encoding parameters requestBody consumes servers tags operationId"
)
PIECES = [*"'\"\\^\n $;|&=?/:@{}[],%#`", "$'", '^"', " -H ", " -d ", " -F ", " -X ", " -G", " --json ", " --url-query "]
PIECES += ["a", "7", "中", "\x00", "\\ud83d", "\\x", "{{v}}", '{"a":', "null", "1e999", "..", "\n--B\n", "token"]
PIECES += [" -H 'content-type: multipart/form-data'", "Content-Disposition: form-data; name*=a", " -H 'a: b'"]


def tools_of(given):
    description = Description(given)
    converter = Converter(description, SHOP)
    for operation in description.operations:
        with contextlib.suppress(Invalid):
            yield converter.convert(operation).document | {"name": converter.name(operation, ())}


def tool_of(command):
    with contextlib.suppress(Invalid):
        return checked_tool(Drafter(read_command(command), SHOP).draft().document)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from containers(each)


def damaged(chance):
    parameters = [
        parameter("id", "path"),
        parameter("a", schema=ref("B")),
        {"name": "b", "in": "header", "type": "array"},
    ]
    paths = {
        "/a/{id}": {"parameters": parameters, "post": body(ref("A")), "put": body(ref("C"), "multipart/form-data")}
    }
    schemas = {"A": obj("a", a=ref("B"), b=ref("A")), "B": {"items": ref("C")}, "C": {"oneOf": [ref("A"), obj(a={})]}}
    found = json.loads(json.dumps(document(paths, **schemas)))
    for _change in range(chance.randint(1, 25)):
        place, value = chance.choice(list(containers(found))[1:]), json.loads(json.dumps(chance.choice(LEAVES)))
        if isinstance(place, list):
            place.append(value)
        else:
            place[chance.choice([*KEYS.split(), *place])] = value
    return found


@given(st.integers())
def test_a_damaged_document_gives_valid_schemas_or_reasons(seed):
    try:
        tools = list(tools_of(damaged(random.Random(seed))))
    except Invalid:
        return
    for tool in tools:
        try:
            checked_tool(tool).model_schema.accepts({"a": [{}], "b": {"b": None}})
        except Invalid as error:
            assert "Not valid JSON Schema" not in str(error) and "leads to no schema" not in str(error)


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["", "'", "?", " -d '", " -H '"]))
def test_any_command_gives_a_tool_or_a_refusal(pieces, opening):
    tool = tool_of(f"curl https://shop.example.com/{opening}{''.join(pieces)}{opening[-1:]}")
    assert not tool or tool.endpoint.service == "shop"


@given(st.lists(st.text(st.sampled_from("a中 '\"\\$!\n&|;{}%")), max_size=5))
def test_words_quoted_for_a_shell_come_back_the_same(words):
    assert split(f"curl {shlex.join(words)}") == words


@contextlib.contextmanager
def bounded():
    """Generous: work that grows with the square of these inputs takes minutes or gigabytes."""
    tracemalloc.start()
    started = time.process_time()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 60_000_000
        assert time.process_time() - started < 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("piece", ["a", "a1", "/7", "{{", '\\"', "^ ", "a=1&", "://"])
def test_a_long_command_of_one_piece_is_bounded(piece):
    with bounded():
        for start in ("https://shop.example.com/", "https://shop.example.com -d "):
            tool_of(f"curl {start}'{piece * (30_000 // len(piece))}'")


@pytest.mark.parametrize(
    "level",
    [
        lambda below: {"allOf": [below, below | {"title": "x"}]},
        lambda below: {"oneOf": [below, obj(a=below), obj(b=below)]},
        lambda below: {"allOf": [obj(a=below), obj(a=ref("L0"), b=below)]},
        lambda below: below,
    ],
)
def test_references_that_would_multiply_are_bounded(level, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 100_000)
    schemas = {f"L{number}": level(ref(f"L{(number + 1) % 100}")) for number in range(100)}
    with bounded(), contextlib.suppress(TooComplex):
        (tool,) = tools_of(document({"/a": {"post": body(ref("L0"))}}, **schemas))
        assert len(json.dumps(tool)) < 400_000
