"""The optional packages that a kind of service needs."""

from importlib.util import find_spec

from registry.definitions import ServiceDefinition

# By module, the name to install.
_PACKAGES = {
    "sqlite": {"sqlalchemy": "sqlalchemy"},
    "postgresql": {"sqlalchemy": "sqlalchemy", "psycopg": '"psycopg[binary]"'},
    "mysql": {"sqlalchemy": "sqlalchemy", "pymysql": "pymysql"},
    "grpc": {"grpc": "grpcio", "grpc_reflection": "grpcio-reflection"},
}


def install_command(service: ServiceDefinition) -> str:
    """Empty if nothing is missing."""
    needed = _PACKAGES.get(service.database.dialect if service.target_key == "sql" else service.target_key, {})
    missing = [package for module, package in needed.items() if not find_spec(module)]
    return f"pip install {' '.join(missing)}" if missing else ""
