import json
import math
import re
from contextlib import ExitStack, suppress
from decimal import Decimal
from functools import partial
from typing import Any

import certifi
import psycopg
from django.conf import settings
from psycopg.adapt import Loader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader
from sqlalchemy import Connection

from gateway.egress.deadline import Deadline
from gateway.runners import dialling
from gateway.runners.base import Ended
from gateway.runners.sql import backend
from gateway.runners.sql.backend import Backend, Failure, Trouble

# By SQLSTATE, or by its class.
_TROUBLES = {
    "25006": Trouble.READ_ONLY,
    "40001": Trouble.CONTENDED,
    "40P01": Trouble.CONTENDED,
    "55P03": Trouble.CONTENDED,
    "57014": Trouble.TIMED_OUT,
    "08": Trouble.BROKEN,
    "57": Trouble.BROKEN,
    **dict.fromkeys(("40", "53", "58", "XX"), Trouble.FAILED),
}
# What a statement that writes gets when it is made a cursor, as every read is.
_NOT_A_QUERY = re.compile(r'data-modifying|near "(insert|update|delete|merge|truncate|create|alter|drop|call)"', re.I)
_REFUSED_LOGIN = re.compile(r"password|does not exist|pg_hba|permission denied|not permitted")
_NO_FILE = "/nonexistent"


class _Moment(Loader):
    """PostgreSQL's own text as ISO 8601. Python's types cannot hold all of its values, such as infinity."""

    def load(self, data: Any) -> str:
        text = re.sub(r"(?<=\d) (?=\d)", "T", bytes(data).decode())
        return re.sub(r"(:[\d.]+[+-]\d\d)$", r"\1:00", text)


class Postgresql(Backend):
    driver_url = "postgresql+psycopg://"
    engine_options = {"use_native_hstore": False}

    def connect(self, deadline: Deadline, is_write: bool) -> Any:
        addresses = dialling.addresses_of(self.database.host, deadline, internal=self.internal)
        with ExitStack() as on_failure:
            try:
                raw = on_failure.enter_context(self._open(addresses, deadline))
                backend.refuse_own(raw, "SELECT DISTINCT relname FROM pg_catalog.pg_class WHERE relname")
                raw.rollback()
            except psycopg.Error as error:
                if _REFUSED_LOGIN.search(str(error)):
                    raise Ended(backend.BAD_LOGIN) from None
                secure = re.search("SSL|certificate", str(error))
                raise Ended(backend.NO_TLS if secure else backend.NO_CONNECTION) from None
            on_failure.pop_all()
        return raw

    def _open(self, addresses: list[str], deadline: Deadline) -> psycopg.Connection[Any]:
        database, verifies = self.database, self.database.sslmode == "verify-full"
        return psycopg.connect(
            host=",".join([database.host] * len(addresses)),
            hostaddr=",".join(addresses),
            port=database.port,
            dbname=database.name,
            user=self.user,
            password=self.password,
            sslmode=database.sslmode,
            sslrootcert=(settings.REACH_CA_FILE or certifi.where()) if verifies else _NO_FILE,
            # Left unsaid, libpq would offer the gateway's own password file, certificate and tickets.
            passfile=_NO_FILE,
            sslcert=_NO_FILE,
            gssencmode="disable",
            options="",
            client_encoding="utf8",
            application_name="Agent-Reach",
            connect_timeout=math.ceil(deadline.left) or 1,
            # Prepared statements do not survive a pooling proxy.
            prepare_threshold=None,
            context=_ADAPTERS,
        )

    def begin(self, connection: Connection, deadline: Deadline, is_write: bool) -> None:
        connection.exec_driver_sql(
            f"{'' if is_write else 'SET TRANSACTION READ ONLY;'}"
            f"SET LOCAL statement_timeout = {backend.milliseconds(deadline)};"
            "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL cursor_tuple_fraction = 1"
        )

    def failure(self, error: BaseException) -> Failure:
        if not isinstance(error, psycopg.Error) or not (code := error.sqlstate):
            broken = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
            return Failure(Trouble.BROKEN) if broken else Failure(Trouble.FAILED, message=str(error))
        # Without the detail, which quotes other rows.
        message = error.diag.message_primary or ""
        if code in ("42601", "0A000") and _NOT_A_QUERY.search(message):
            return Failure(Trouble.READ_ONLY, code, message)
        return Failure(_TROUBLES.get(code) or _TROUBLES.get(code[:2], Trouble.REFUSED), code, message)

    def cut(self, raw: Any) -> None:
        with suppress(psycopg.Error):
            backend.shut(raw.fileno())


def _exact(text: str) -> float | Decimal:
    return number if Decimal(repr(number := float(text))) == Decimal(text) else Decimal(text)


def _adapters() -> psycopg.adapt.AdaptersMap:
    adapters = psycopg.adapt.AdaptersMap(psycopg.adapters)
    for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
        adapters.register_loader(name, _Moment)
    ranges = [kind.name for kind in adapters.types if kind.name.endswith("range")]
    for name in ("interval", *ranges):
        adapters.register_loader(name, TextLoader)
    set_json_loads(partial(json.loads, parse_float=_exact), adapters)
    return adapters


_ADAPTERS = _adapters()
