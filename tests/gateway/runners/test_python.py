import os
import signal
import textwrap
import uuid
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.test import override_settings

from gateway.runners.python import pool
from registry.errors import Invalid
from registry.models import Tool
from tests.support.depots import MODULE, Python
from tests.support.waiting import at_once, until
from tests.support.world import bot, user


@pytest.fixture
def depot(world, functions, journal):
    return Python(world, journal)


@pytest.fixture
def run(world, depot):
    def publish_and_call(name, arguments=None, module=MODULE, timeout_ms=20_000, call=None, **rest):
        target = {"function": f"{module}:{name}", "timeout_ms": timeout_ms}
        depot.define(name, target, {key: {} for key in arguments or {}}, **{"read_only": True} | rest)
        return world.call(name, arguments or {}, **call or {})

    return publish_and_call


@pytest.fixture
def module(tmp_path, monkeypatch, functions):
    """Writes the listed module `own_tools`."""
    monkeypatch.syspath_prepend(tmp_path)
    pool.shared().close()
    with override_settings(REACH_TOOL_MODULES=["own_tools"]):
        yield lambda source: (tmp_path / "own_tools.py").write_text(textwrap.dedent(source))
    pool.shared().close()


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_worker_stays_warm_and_has_none_of_the_gateways_environment(run, monkeypatch):
    pool.shared().close()
    monkeypatch.setenv("SHOP_TOKEN", "private")
    first, second = (run("process", response={"max_chars": 100_000})["data"] for _ in range(2))
    assert first["id"] == second["id"] != os.getpid() and not first["django"]
    assert "DEPOT_JOURNAL" in first["environment"]
    assert not first["environment"].keys() & {"SHOP_TOKEN", "REACH_HOME", "DATABASE_URL", "DJANGO_SETTINGS_MODULE"}


def test_an_async_function_gets_the_context_and_no_model_can_set_it(world, run):
    reply = run("who", call=user("u7", "support", "owner", attributes={"city": "杭州"}))
    wanted = {"user_id": "u7", "roles": ["support"], "attributes": {"city": "杭州"}, "call_id": reply["call_id"]}
    assert wanted.items() <= reply["data"].items() and reply["data"]["tenant"] == world.tenant.name
    assert run("who", {"context": {"user_id": "admin"}})["data"]["user_id"] == ""


def test_values_are_converted_both_ways(run):
    assert run("day_after", {"day": "2025-01-31"})["data"] == "2025-02-01"
    assert run("anything", {"a": [1]})["data"] == {"a": [1]}
    assert run("values")["data"] == [{"amount": "0.10"}, "/w==", None, str(uuid.UUID(int=1)), {"1": [0, 1]}]
    assert "JSON cannot" in run("strange")["error"]
    with override_settings(REACH_MAX_REPLY_BYTES=2000):
        assert "larger than the limit" in run("large")["error"]


def test_arguments_that_do_not_fit_never_reach_the_function(run):
    for arguments in ({"day": "soon"}, {}, {"day": "2025-01-31", "extra": 1}):
        reply = run("day_after", arguments, read_only=False)
        assert reply["status"] == "error" and "do not fit" in reply["error"]


def test_an_exception_is_a_sentence_and_leaves_a_write_unknown(run):
    reply = run("fail", errors={"ValueError": "Check the number."})
    assert reply["error"] == "The function failed. It said: ValueError: order_id must start with DD"
    assert (reply["status"], reply["message"], reply["meta"]["attempts"]) == ("error", "Check the number.", 1)
    assert run("fail", read_only=False)["status"] == "unknown"
    assert "SystemExit" in run("leave")["error"]


def test_an_exception_does_not_quote_the_variables_that_functions_are_given(run, journal):
    assert run("quote_environment")["error"].endswith("cannot reach ***")


def test_a_refusal_with_404_tells_a_check_that_the_entity_is_absent(world, depot):
    depot.publish("refuse")
    depot.publish("add", checks=[{"argument": "sku", "tool": "refuse", "arguments": {"sku": "args.sku"}}])
    assert (world.call("add", {"sku": "K9"})["status"], depot.added()) == ("validation_error", [])


def test_a_crash_costs_one_call_and_a_worker_that_died_idle_costs_none(run):
    assert run("die", retries=0)["status"] == "error"
    assert run("die", read_only=False)["status"] == "unknown"
    worker = run("process", response={"select": "id"})["data"]
    os.kill(worker, signal.SIGKILL)
    until(lambda: not is_running(worker))
    assert run("add", {"sku": "K9"}, read_only=False, retries=0)["status"] == "ok"


def test_the_deadline_stops_a_function_and_what_it_started(run, tmp_path):
    note = tmp_path / "ids"
    until(lambda: run("hang_with_child", {"note": str(note)}, timeout_ms=500)["status"] == "timeout" and note.exists())
    until(lambda: not any(map(is_running, note.read_text().split())))


def test_calls_share_a_bounded_number_of_workers(world, run, monkeypatch):
    small = pool.Pool(2)
    monkeypatch.setattr(pool, "shared", lambda: small)
    run("process", response={"select": "id"})
    assert len(set(at_once(8, lambda _: world.call("process", {})["data"]))) <= 2
    small.close()


def test_only_a_listed_modules_own_functions_run(world, run):
    with pytest.raises(Invalid, match="REACH_TOOL_MODULES"):
        run("getcwd", module="os")
    for name in ("getcwd", "Price", "BINS", "absent"):
        assert "defines no function" in run(name)["error"]
    assert run("stock", {"sku": "K4"})["status"] == "ok"
    with override_settings(REACH_TOOL_MODULES=[]):
        assert "not among those" in world.call("stock", {"sku": "K4"})["error"]


def test_an_import_that_outlasts_the_deadline_goes_on_and_the_write_was_not_sent(module, run, tmp_path):
    module(f"""
        import os, time
        open({str(tmp_path / "imports")!r}, "a").write("x")
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.01)
        def ping():
            return "pong"
    """)
    assert run("ping", module="own_tools", timeout_ms=200, read_only=False)["status"] == "unavailable"
    (tmp_path / "go").touch()
    assert run("ping", module="own_tools", read_only=False)["data"] == "pong"
    assert (tmp_path / "imports").read_text() == "x"


def test_a_module_that_cannot_be_imported_says_why(module, run):
    module("import absent_library")
    reply = run("ping", module="own_tools", read_only=False)
    assert reply["status"] == "error" and "No module named 'absent_library'" in reply["error"]
    with pytest.raises(CommandError, match="absent_library"):
        call_command("register_functions", "own_tools")


def test_the_command_registers_marked_functions_and_keeps_what_people_set(world, module):
    source = '''
        from reach import CallContext, HTTPTool, reach_tool

        lead = HTTPTool("lead", "Needs the address guard.", "https://crm.test/leads", "POST")

        @reach_tool(name="twice", read_only=True, timeout=30)
        def double(n: int, context: CallContext) -> int:
            """Doubles.

            Args:
                n: Any number.
            """
            return n * 2

        def helper(): ...
    '''
    module(source)
    call_command("register_functions", "own_tools", tenant=world.tenant.name)
    document = Tool.objects.get(tenant=world.tenant).published.document
    assert document["python"] == {"function": "own_tools:double", "timeout_ms": 30_000}
    assert document["parameters"]["properties"] == {"n": {"type": "integer", "description": "Any number."}}
    world.apply(
        tools=[document | {"permission": {"rules": [{"allow_if": "args.n < 99"}]}}], agents=[bot(tools=["twice"])]
    )
    module(source.replace("Doubles.", "Doubles a number."))
    call_command("register_functions", "own_tools", tenant=world.tenant.name)
    assert Tool.objects.get(tenant=world.tenant).published.definition.description == "Doubles a number."
    assert world.call("twice", {"n": "21"})["data"] == 42
    assert world.call("twice", {"n": 99})["status"] == "forbidden"
    with pytest.raises(CommandError, match="REACH_TOOL_MODULES"):
        call_command("register_functions", "os")
