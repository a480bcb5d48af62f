"""TEST_POSTGRES_URL, the address of a server on which databases may be created, moves the tests to PostgreSQL."""

import atexit
import os
import uuid
from urllib.parse import urlsplit

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")


def new_database_url():
    """An empty database that is dropped at exit. Empty text, which means SQLite, if there is no server."""
    if not POSTGRES_URL:
        return ""
    name = f"reach_test_{uuid.uuid4().hex}"
    _run(f"CREATE DATABASE {name}")
    atexit.register(_run, f"DROP DATABASE {name} WITH (FORCE)")
    return urlsplit(POSTGRES_URL)._replace(path=f"/{name}").geturl()


def _run(statement):
    import psycopg

    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        connection.execute(statement)
