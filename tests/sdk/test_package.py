import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import reach
from tests.support.processes import ROOT

# pydantic and jsonschema bring these.
BROUGHT = {"pydantic-core", "referencing", "typing-extensions"}


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_the_public_names():
    assert [getattr(reach, name).__name__ for name in reach.__all__] == [
        *("AgentRuntime", "AsyncClient", "CallContext", "Client", "Envelope", "GatewayError", "HTTPTool"),
        *("ModelError", "Refusal", "ToolRegistry", "ToolSpec", "reach_tool"),
    ]


def test_both_clients_have_every_route():
    sync, awaited = ({name for name in vars(each) if name[0] != "_"} for each in (reach.Client, reach.AsyncClient))

    assert sync - {"close"} == awaited - {"aclose"} == {
        *("tools", "search", "route", "execute", "batch", "get_call", "calls", "cancel", "confirm", "decide"),
        *("settle", "get_result", "log_events"),
    }  # fmt: skip


def test_importing_it_loads_no_library():
    code = "import sys; from reach import CallContext; print({'httpx', 'pydantic', 'jsonschema'} & set(sys.modules))"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_it_declares_what_it_imports_and_the_server_does_too():
    sdk, server = project(ROOT / "sdk"), project(ROOT)
    declared = {Requirement(each).name for each in sdk["dependencies"] + sdk["optional-dependencies"]["langchain"]}
    nodes = [node for path in (ROOT / "sdk/reach").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    outside = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"reach"}
    homes = packages_distributions()

    assert {canonicalize_name(homes[name][0]) for name in outside} <= declared | BROUGHT
    assert set(sdk["dependencies"]) <= set(server["dependencies"]) and sdk["version"] == server["version"]
