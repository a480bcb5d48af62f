"""Throwaway PostgreSQL and MariaDB servers with a user `app` and a database `depot`. Each yields its port."""

import contextlib
import getpass
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pymysql

from tests.support.processes import free_port, program
from tests.support.waiting import until

PASSWORD = "p@ss/w:rd#密-Zx91"


@contextlib.contextmanager
def postgresql(certificate):
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, server = program("initdb", folders=programs), program("postgres", folders=programs)
    # PostgreSQL refuses to run as root.
    owner = {"user": "postgres"} if os.getuid() == 0 else {}
    with _folder(certificate, **owner) as folder:
        port, options = free_port(), {"cwd": folder, **owner}
        making = [initdb, "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-sync", "--auth-host=scram-sha-256"]
        subprocess.run([*making, "--auth-local=trust"], check=True, capture_output=True, **options)
        settings = ["--fsync=off", "--ssl=on", f"--ssl_cert_file={folder}/tls.pem", f"--ssl_key_file={folder}/tls.pem"]
        command = [server, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-N", "400", *settings]
        with _running(command, signal.SIGQUIT, **options):
            login = {"host": str(folder), "port": port, "user": "postgres", "autocommit": True}
            with _once_up(lambda: psycopg.connect(**login), psycopg.OperationalError) as admin:
                admin.execute(f"CREATE USER app CREATEDB PASSWORD '{PASSWORD}'")
                admin.execute("CREATE DATABASE depot OWNER app")
            yield port


@contextlib.contextmanager
def mariadb(certificate):
    server = program("mariadbd", folders=["/usr/sbin"])
    with _folder(certificate) as folder:
        port, user = free_port(), f"--user={getpass.getuser()}"
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M", "--debug-no-sync", user]
        making = [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(making, check=True, capture_output=True)
        tls = [f"--ssl-cert={folder}/tls.pem", f"--ssl-key={folder}/tls.pem"]
        place = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with _running([server, *common, *place, *tls, "--max-connections=400"], signal.SIGKILL):
            login = {"unix_socket": f"{folder}/socket", "user": "root", "ssl_disabled": True}
            with _once_up(lambda: pymysql.connect(**login), pymysql.OperationalError) as admin:
                admin.query("CREATE DATABASE depot CHARACTER SET utf8mb4")
                admin.query(f"GRANT ALL ON depot.* TO app IDENTIFIED BY '{PASSWORD}'")
            yield port


@contextlib.contextmanager
def _folder(certificate, user=None):
    with tempfile.TemporaryDirectory(prefix="reach-sql-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        (folder / "tls.pem").chmod(0o600)
        for path in (folder, folder / "tls.pem") if user else ():
            shutil.chown(path, user)
        yield folder


@contextlib.contextmanager
def _running(command, stop, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.send_signal(stop)


def _once_up(connect, refusal):
    def attempt():
        with contextlib.suppress(refusal):
            return connect()

    return until(attempt, 90)
