import socket

import pytest

from tests.support.processes import Install, free_port
from tests.support.waiting import at_once


def test_commands_that_start_at_once_prepare_one_private_home(install):
    commands = [["export"], ["add_user", "ann", "--role", "owner"]]

    exported, added = at_once(2, lambda index: install.run(*commands[index]))

    assert exported.stdout == "tenant: default\n" and added.stdout.startswith("Added ann.")
    assert not [path for path in install.home.rglob("*") if path.is_file() and path.stat().st_mode & 0o077]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("mysql://ann:hunter2@127.0.0.1:{port}/shop", "must be a PostgreSQL address"),
        ("postgres://ann:hunter2/x@127.0.0.1:{port}/shop", "DATABASE_URL is malformed"),
        ("postgres://ann:hunter2@127.0.0.1:{port}/shop", "Cannot use the database in DATABASE_URL"),
    ],
)
def test_a_database_that_cannot_be_used_is_a_message_without_its_password(address, message):
    with Install(DATABASE_URL=address.format(port=free_port())) as install:
        failed = install.run("export", check=False)

    assert failed.returncode and message in failed.stderr and "hunter2" not in failed.stderr


def test_a_home_that_cannot_be_written_is_a_message(tmp_path):
    (tmp_path / "file").touch()

    with Install(REACH_HOME=str(tmp_path / "file" / "home")) as install:
        failed = install.run("export", check=False)

    assert failed.returncode and "Set REACH_HOME" in failed.stderr


def test_a_port_in_use_is_a_message(database):
    with Install() as install, socket.create_server(("127.0.0.1", install.port), reuse_port=True):
        failed = install.run("serve", "--port", install.port, check=False)

    assert failed.returncode and f"Cannot listen on 127.0.0.1:{install.port}" in failed.stderr
