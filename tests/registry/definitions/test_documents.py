import contextlib
import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.definitions.documents import parse_document
from registry.errors import Invalid
from tests.support.world import NUMBER, TEXT, bot, shop, tool

URL = "https://shop.test/v1"
REFUND = tool("refund", "POST /orders/{order_id}", {"order_id": TEXT, "amount": NUMBER})


def parsed(given, **options):
    return parse_document(given, {"SHOP_URL": URL, "SHOP_TOKEN": "from-the-environment"}, **options)


def refusal(given, **options):
    with pytest.raises(Invalid) as refused:
        parsed(given, **options)
    return str(refused.value)


def endpoint(**changes):
    return {"endpoint": REFUND["endpoint"] | changes}


def amount(schema, **root):
    return {"parameters": {"properties": {"order_id": TEXT, "amount": schema}, **root}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "退款"}, "name: Use at most 64 English letters"),
        ({"description": " "}, "description: This cannot be empty"),
        ({"description": "a\x00"}, "description: Text cannot hold a NUL"),
        ({"retrie": 1}, "retrie: Unknown key. Did you mean “retries”?"),
        ({"retries": True}, "retries: Give a number"),
        ({"retries": 11}, "retries: Give at most 10"),
        ({"permission": None}, "permission: This has no value"),
        ({"tool_name": "other"}, "tool_name: This is another spelling of “name”"),
        ({"approval": {"expires_seconds": 0}}, "approval.expires_seconds: Give more than 0"),
        ({"approval": {"expires_seconds": "1h"}}, "approval.expires_seconds: Give a number"),
        ({"approval": {"by": "user", "quorum": 2}}, "approval.by: When the end user confirms"),
        ({"approval": {"impact": "Pays {amont}"}}, "approval.impact: There is no parameter “amont”. Did you mean"),
        ({"sensitive": ["amont"]}, "sensitive: There is no parameter"),
        ({"cache": {"ttl": 5}}, "cache: Only a read-only tool"),
        ({"confirmation_required": "args.amount >"}, "confirmation_required: This is not a valid CEL"),
        ({"confirmation_required": ""}, "confirmation_required: This is not a valid CEL"),
        ({"confirmation_required": "args.amont > 1"}, "Did you mean “amount”?"),
        ({"inject": {"operator": "args.amount"}}, "inject.operator: “args” is unknown here"),
        ({"response": {"select": "a[["}}, "response.select: This is not a valid JMESPath"),
        ({"checks": [{"argument": "amount", "tool": "refund"}]}, "checks.0.tool: A tool cannot look itself up"),
        (endpoint(url="/orders/{order}"), "endpoint.url: No parameter fills the placeholder {order}"),
        (endpoint(url="/orders/%2e%2e/x"), "endpoint.url: Give a path"),
        (endpoint(url="https://{order_id}.test/"), "endpoint.url: Give an address"),
        (endpoint(method="FETCH"), "endpoint.method: Give one of"),
        (endpoint(headers={"Authorization": "x"}), "holds a credential"),
        (endpoint(bind={"amount": {"in": "header", "name": "Host"}}), "cannot be set by a definition"),
        (endpoint(bind={"amount": {"name": "order_id"}}), "Something else is already sent as order_id"),
        (endpoint(bind={"amount": {"format": "YYYYMMDD"}}), "endpoint.bind.amount.format: Give unix_seconds"),
        (endpoint(bind={"amount": {"timezone": "Beijing"}}), "Give a time zone"),
        (endpoint(url="/", bind={"amount": {"in": "body_root"}}), "One parameter is the whole body"),
        ({"parameters": {"type": "array"}}, "parameters: Parameters are a JSON Schema of type object"),
        (amount({"type": "float"}), "parameters.properties.amount.type: Not valid JSON Schema"),
        (amount({"pattern": "("}), "not a valid regular expression"),
        (amount({"$ref": "other.json"}), "leaves this schema"),
        (amount({"$ref": "#/$defs/gone"}), "leads to no schema"),
        (amount(NUMBER, allOf=[{"$ref": "#"}]), "leads back to itself"),
    ],
)
def test_a_mistake_in_a_tool_is_named(changes, message):
    assert message in refusal(REFUND | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_url": "shop.test"}, "base_url: Give an address"),
        ({"base_url": "https://shop.test:99999"}, "base_url: Give an address"),
        ({"base_url": "https://ann:pw@shop.test"}, "Leave the user name and password out"),
        ({"base_url": "https://shop.test?key=1"}, "A key goes in the authentication settings"),
        ({"auth": {"type": "header"}}, "auth.name: Authentication of type header needs this"),
        ({"auth": {"type": "basic", "secret": "alone"}}, "auth.secret: Give a username"),
        ({"auth": {"type": "bearer", "secret_env": "UNSET"}}, "UNSET is not set"),
        ({"path_prefixes": ["orders"]}, "path_prefixes.0: Give a path that starts with /"),
    ],
)
def test_a_mistake_in_a_service_is_named(changes, message):
    assert message in refusal({"services": [shop(URL) | changes]})


def test_one_run_names_the_mistakes_of_every_object():
    lines = refusal({"tools": [REFUND, REFUND, {"name": "bare"}], "agents": [bot(level="root")]}).splitlines()

    assert [line.split(": ")[:2] for line in lines] == [
        ["tools[refund]", "name"],
        ["tools[bare]", "description"],
        ["agents[bot]", "level"],
    ]


def test_other_spellings_give_the_same_tool():
    usual = REFUND | {"confirmation_required": True, "rate_limit": {"max_calls_per_minute": 5}}
    other = {
        "tool_name": "refund",
        "description": REFUND["description"],
        "params_schema": REFUND["parameters"],
        "endpoint": {"auth": "shop", "method": "post", "url": "orders/{order_id}"},
        "require_confirmation": "yes",
        "permission": {"rate_limit": 5},
    }

    assert {str(parsed(each).tools[0].dump()) for each in ({"tools": [usual]}, other, [other])} == {
        str(parsed(usual).tools[0].dump())
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (endpoint(method="GET"), (True, True, "read")),
        ({}, (False, False, "write")),
        ({"read_only": True}, (True, True, "read")),
        (endpoint(method="PUT") | {"is_idempotent": True}, (False, True, "write")),
    ],
)
def test_the_method_decides_what_a_tool_does_not_say(changes, expected):
    (definition,) = parsed(REFUND | changes).tools

    assert (definition.is_read, definition.may_repeat, definition.level) == expected


def test_a_secret_from_the_environment_is_in_neither_the_stored_nor_the_printed_form():
    given = {"name": "shop", "base_url_env": "SHOP_URL", "auth": {"type": "bearer", "secret_env": "SHOP_TOKEN"}}

    (service,) = parsed({"services": [given]}).services

    assert (service.base_url, service.auth.secret) == (URL, "from-the-environment")
    assert "from-the-environment" not in f"{service!r} {service.dump()}"


def test_only_a_strict_reading_refuses_a_parameter_with_no_description():
    assert parsed(REFUND | amount(NUMBER)).tools
    assert "parameters.amount: This parameter has no description" in refusal(REFUND | amount(NUMBER), strict=True)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(item) if isinstance(item, dict | list) else ()


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, True, -1, 1.5, 10**30, "", "{", "http://[", "%", [], [[]], {}, {"a": {}}]))
def test_any_wrong_value_is_refused_with_a_message_and_never_a_crash(data, wrong):
    extras = endpoint(bind={"amount": {"timezone": "UTC"}}) | {"permission": {"rate_limit": 1}, "inject": {"a": "1"}}
    document = copy.deepcopy({"tenant": "t", "services": [shop(URL)], "tools": [REFUND | extras], "agents": [bot()]})
    holder, key = data.draw(st.sampled_from(list(places(document))))
    holder[key] = wrong

    with contextlib.suppress(Invalid):
        assert parsed(document).tenant
