import pytest
from django.test import override_settings

from gateway.discovery import vectors
from tests.support.world import TEXT, tool


@pytest.fixture
def shop(world):
    world.apply(
        tools=[
            tool("getOrderStatus", description="Tells where a parcel is.", properties={"tracking_number": TEXT}),
            tool(
                "create_refund", "POST /refunds", description="Refunds a paid order.", keywords=["money back", "退款"]
            ),
            tool("check_stock", description="查询商品的库存数量。"),
            tool("weather", description="Gives the forecast for a city.", keywords=["art"]),
            tool("close_order", "POST /close", description="Closes an order.", permission={"roles": ["admin"]}),
        ]
    )
    world.search = lambda query, key=None, **body: world.post("/reach/search", {"query": query, **body}, key=key)
    world.found = lambda query, **body: [each["name"] for each in world.search(query, **body)["tools"]]
    return world


@pytest.fixture
def restart():
    """Gives search the state of a new process with these settings."""
    changes = []

    def forget():
        from gateway.discovery import index

        vectors._embedder.cache_clear()
        index._latest.clear()

    def restart(**settings):
        changes.append(override_settings(**settings))
        changes[-1].enable()
        forget()

    yield restart
    for change in reversed(changes):
        change.disable()
    forget()
