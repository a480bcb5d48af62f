import csv

from playwright.sync_api import expect

from audit import journal
from audit.models import ToolCallLog
from gateway.admin import paging
from tests.support.world import PASSWORD, TEXT


def test_an_auditor_goes_from_the_overview_to_a_wrong_call_and_its_export(world, page):
    world.publish("find", properties={"id": TEXT}, required=["id"])
    world.call("find", intent="查订单<img src=x>")
    filler = {"tenant": world.tenant.name, "status": "ok"}
    journal.append(ToolCallLog, *[filler] * paging.PAGE_ROWS)
    page.goto("/admin/")
    page.fill("[name=username]", world.person("auditor", password=PASSWORD).username)
    page.fill("[name=password]", PASSWORD)
    page.get_by_role("button", name="Sign in").click()

    page.wait_for_function("window.Chart?.getChart('chart-latency')")
    bars = page.evaluate("Chart.getChart('chart-calls').data.datasets.map(set => set.data.reduce((a, b) => a + b))")
    assert bars == [paging.PAGE_ROWS, 0, 1, 0]

    page.get_by_role("link", name="find", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert [row["intent"] for row in csv.DictReader(file)] == ["查订单<img src=x>"]

    page.goto("/admin/audit/toolcalllog/")
    page.get_by_role("link", name="Show older").click()
    expect(page.locator("#rows > tr", has=page.locator("th"))).to_have_count(paging.PAGE_ROWS + 1, timeout=30_000)
    page.locator("#rows > tr", has_text="Wrong arguments").get_by_role("link").click()
    expect(page.get_by_text("查订单<img src=x>")).to_be_visible(timeout=30_000)
