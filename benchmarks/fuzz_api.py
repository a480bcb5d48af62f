"""Runs schemathesis against the API's own description, with each kind of key."""

import argparse
import subprocess
import sys
import tempfile

from benchmarks import servers

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
_ADD_OWNER = """
from registry.actions.base import Actor
from registry.actions.people import PersonDefinition, save_person
from registry.models import Tenant
person = {"username": "owner", "roles": ["owner", "reviewer"], "services": ["shop"]}
save_person(Actor.command_line(Tenant.objects.get()), PersonDefinition.parse(person))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, metavar="N", help="for each operation")
    examples = parser.parse_args().examples
    with servers.upstream() as upstream, servers.gateway(upstream, REACH_EMBEDDING_MODEL="off") as gateway:
        home = gateway.home
        home.reach("shell", "-c", _ADD_OWNER)
        home.reach("add_user", "operator", "--role", "operator")
        # Only an operator can name an address. Theirs is the last turn and makes no call, so none is ever dialled.
        turns = {
            "^/(?!reach/registry|.*/(confirm|decision|settle))": gateway.key,
            "/confirm": home.reach("create_key", "--agent", "bench", "--confirm"),
            "/registry/tools|/decision|/settle": home.reach("create_key", "--user", "owner"),
            "/registry/services": home.reach("create_key", "--user", "operator"),
        }
        failures = [_fuzz(gateway.url, paths, key, examples) for paths, key in turns.items()]
    sys.exit(any(failures))


def _fuzz(url: str, paths: str, key: str, examples: int) -> int:
    command = [servers.FOLDER / ".venv/bin/schemathesis", "run", f"{url}/docs/openapi.json", "--checks", CHECKS]
    bounds = ["--seed", "1", "--max-examples", str(examples), "--request-timeout", "40", "--max-redirects", "0"]
    choice = ["--phases", "examples,coverage,fuzzing", "--include-path-regex", paths, "--suppress-health-check", "all"]
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.call([*command, *bounds, *choice, "-H", f"Authorization: Bearer {key}"], cwd=scratch)


if __name__ == "__main__":
    main()
