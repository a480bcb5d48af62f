"""A query, a gRPC method and a function, each added and tried in Chromium against a running server."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from gateway.models import Entry
from registry.models import Account
from tests.support.depots import MODULE
from tests.support.grpc_server import SERVICE, GrpcServer, descriptor_set
from tests.support.processes import ROOT, Install
from tests.support.tools import ADD
from tests.support.waiting import until

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def live(database):
    with Install(REACH_TOOL_MODULES=MODULE, PYTHONPATH=str(ROOT)) as install:
        yield install.start()


@pytest.fixture
def superuser(page, live, world):
    person = world.person("operator")
    Account.objects.filter(pk=person.pk).update(is_superuser=True)
    session = world.signed_in(person).cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live.url}])


def submit(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def start_service(page, url):
    page.goto("/admin/registry/service/add/")
    page.fill("#id_name", "depot")
    page.fill("#id_base_url", url)
    page.check("#id_internal")
    expect(page.locator("#id_health_path")).to_be_hidden()


def add_and_try(page, kind, field, value):
    page.goto(ADD)
    page.get_by_role("link", name=kind).click()
    expect(page.locator(".tool-tabs [aria-current]")).to_have_text(kind)
    page.fill("#id_name", "stock")
    page.fill("#id_description", "Reads the stock of an article.")
    page.fill(field, value)
    page.get_by_role("button", name="Fill in from").click()
    expect(page.locator("#id_parameter-0-name")).to_have_value("sku")
    page.select_option("#id_parameter-0-type", "string")
    page.fill("#id_parameter-0-description", "Article number")
    page.locator("details", has=page.locator("#id_read_only")).evaluate_all("all => all.forEach(x => x.open = true)")
    page.select_option("#id_read_only", "True")
    submit(page, "Save as draft")
    expect(page.locator(".tool-target")).to_contain_text(value)
    page.get_by_role("link", name="Try it", exact=True).click()
    page.fill("[name=argument-0]", "K4")
    page.press("[name=argument-0]", "Enter")
    expect(page.locator("#request")).to_contain_text(value)


def have_it_approved(page, world):
    """Nothing vouches that a gRPC method only reads. The background process runs the try once it is approved."""
    page.get_by_role("button", name="Ask a reviewer").click()
    held = until(Entry.objects.filter(tenant=world.tenant).first)
    key = world.person_key(world.person("reviewer"))
    world.post(f"/reach/calls/{held.pk}/decision", {"decision": "approve"}, key=key)


def test_a_query(page, superuser, tmp_path):
    with closing(sqlite3.connect(tmp_path / "depot.db")) as database:
        database.executescript("CREATE TABLE bins (sku, qty); INSERT INTO bins VALUES ('K4', 3)")
    start_service(page, f"sqlite:///{tmp_path}/depot.db")
    expect(page.locator("#id_path_prefixes")).to_be_hidden()
    submit(page, "Save")
    add_and_try(page, "SQL query", "#id_query", "SELECT sku, qty FROM bins WHERE sku = :sku")
    expect(page.locator("#seen")).to_contain_text('"qty": 3')


def test_a_grpc_method(page, world, superuser):
    with GrpcServer(reflects=False) as server:
        start_service(page, server.url)
        file = {"name": "depot.binpb", "mimeType": "application/octet-stream", "buffer": descriptor_set()}
        page.set_input_files("#id_descriptor_set", file)
        submit(page, "Save")
        add_and_try(page, "gRPC method", "#id_method", f"{SERVICE}/Stock")
        have_it_approved(page, world)
        expect(page.locator("#seen")).to_contain_text('"qty": 3')


def test_a_function(page, superuser):
    add_and_try(page, "Python function", "#id_function", f"{MODULE}:stock")
    expect(page.locator("#seen")).to_contain_text('"qty": 3')
