import asyncio
import datetime
import enum
import functools
import types
from typing import Annotated, Literal

import pydantic
import pytest

from reach import CallContext, HTTPTool, ToolRegistry, ToolSpec, reach_tool
from reach.arguments import BadArguments
from reach.tools.functions import spec_of, tools_in
from reach.tools.spec import keywords_for

CONTEXT = CallContext(user_id="u1")


@reach_tool
def query_order_status(order_id: str, include_logistics: bool = False):
    """查询订单状态。

    Args:
        order_id: 订单号，例如
            ORD-20250101-001
        include_logistics (bool): Whether to add the parcel's route

    Returns:
        The status.
    """
    return order_id, include_logistics


class Speed(enum.Enum):
    FAST = "fast"


class Line(pydantic.BaseModel):
    sku: str

    @pydantic.field_validator("sku")
    @classmethod
    def known(cls, sku):
        assert sku.startswith("SKU"), "No such product"
        return sku


def test_the_schema_comes_from_hints_and_the_docstring():
    spec = query_order_status.spec
    assert (spec.name, spec.description, spec.timeout) == ("query_order_status", "查询订单状态。", 10)
    assert spec.parameters == {
        "type": "object",
        "properties": {
            "order_id": {"type": "string", "description": "订单号，例如 ORD-20250101-001"},
            "include_logistics": {
                "type": "boolean",
                "default": False,
                "description": "Whether to add the parcel's route",
            },
        },
        "required": ["order_id"],
    }


def test_the_function_stays_callable():
    @reach_tool(name="later", timeout=3, read_only=True)
    async def wait(): ...

    assert query_order_status("7") == ("7", False)
    assert asyncio.run(wait()) is None
    assert (wait.spec.name, wait.spec.description, wait.spec.timeout, wait.spec.read_only) == (
        "later",
        "later",
        3,
        True,
    )


def test_arguments_arrive_as_their_hinted_types():
    @reach_tool
    def ship(day: datetime.date, speed: Speed, lines: list[Line], schema: Literal["a"] = "a", _id: int = 0): ...

    given = {"day": "2025-01-03", "speed": "fast", "lines": [{"sku": "SKU-1"}], "_id": 4}
    assert keywords_for(ship.spec, given, CONTEXT) == {
        "day": datetime.date(2025, 1, 3),
        "speed": Speed.FAST,
        "lines": [Line(sku="SKU-1")],
        "_id": 4,
    }
    with pytest.raises(BadArguments, match=r"lines\.0\.sku: .*No such product"):
        keywords_for(ship.spec, given | {"lines": [{"sku": "x"}]}, CONTEXT)


def test_annotations_describe_and_bound_a_parameter():
    @reach_tool
    def pay(
        amount: Annotated[int, pydantic.Field(gt=0)],
        note: Annotated[str, "Shown to the payee"],
        days: int = pydantic.Field(3, description="Delay"),
    ):
        """Pay.

        Args:
            amount: In yuan
        """

    assert pay.spec.parameters["properties"] == {
        "amount": {"type": "integer", "exclusiveMinimum": 0, "description": "In yuan"},
        "note": {"type": "string", "description": "Shown to the payee"},
        "days": {"type": "integer", "default": 3, "description": "Delay"},
    }
    assert keywords_for(pay.spec, {"amount": 1, "note": ""}, CONTEXT)["days"] == 3


def test_the_context_is_hidden_from_the_model_and_cannot_be_set_by_it():
    @reach_tool
    def mine(who: CallContext, maybe: "CallContext | None" = None): ...

    def by_hand(who: CallContext, **arguments): ...

    assert mine.spec.parameters["properties"] == {}
    assert keywords_for(mine.spec, {"who": "root"}, CONTEXT) == {"who": CONTEXT, "maybe": CONTEXT}
    assert keywords_for(ToolSpec("a", "b", {}, by_hand), {"who": "root", "n": 1}, CONTEXT) == {"who": CONTEXT, "n": 1}


def test_a_method_is_called_on_its_object():
    class Shop:
        @reach_tool
        def open(self, hour: int):
            return self, hour

    shop = Shop()
    spec = spec_of(shop.open)
    assert list(spec.parameters["properties"]) == ["hour"]
    assert spec.handler(hour=9) == (shop, 9)


def test_what_cannot_be_a_tool_is_refused_by_name():
    def spread(*orders): ...
    def opaque(lock: asyncio.Lock): ...
    def unresolved(order: "Missing"): ...  # noqa: F821

    for function, cause in [(spread, "orders of spread"), (opaque, "opaque.*Lock"), (unresolved, "Missing")]:
        with pytest.raises(TypeError, match=cause):
            reach_tool(function)
    with pytest.raises(ValueError, match="cannot name a tool"):
        reach_tool(name="查订单")(lambda: None)


def test_a_module_gives_each_tool_once_with_its_wrappers():
    @functools.wraps(query_order_status)
    def guarded(**arguments): ...

    module = types.ModuleType("orders")
    ping = HTTPTool("ping", "Ping.", "http://shop.test/ping")
    vars(module).update(guarded=guarded, alias=guarded, ping=ping, helper=len)
    found = tools_in(module)
    assert list(found) == ["guarded", "ping"]
    assert found["guarded"].handler is guarded


def test_a_registry_lists_enabled_tools_and_refuses_a_repeated_name():
    registry = ToolRegistry()
    registry.register(query_order_status)
    off = registry.register(ToolSpec("off", "Off.", {}, print, enabled=False))
    assert [each["name"] for each in registry.list_specs()] == ["query_order_status"]
    assert (registry.get("off"), registry.get("absent")) == (off, None)
    with pytest.raises(ValueError, match="off is registered already"):
        registry.register(ToolSpec("off", "Again.", {}, print))
