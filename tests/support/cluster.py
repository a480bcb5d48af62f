"""Several nodes that share PostgreSQL, Redis and keys, and no file."""

import contextlib
import secrets
import subprocess

import trustme

from tests.support.processes import ROOT, accepts, program
from tests.support.waiting import until


def shared_keys():
    names = ("REACH_SECRET_KEY", "REACH_ENCRYPTION_KEYS", "REACH_AUDIT_KEYS")
    return {name: secrets.token_urlsafe(36) for name in names}


@contextlib.contextmanager
def tls_proxy(folder, port, nodes):
    """nginx with the shipped configuration, moved to loopback ports. Yields the authority of its certificate."""
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    site = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        ":8001;": f":{nodes[0].port};",
        ":8002;": f":{nodes[1].port};",
        "/etc/reach/tls.pem": f"{folder}/tls.pem",
        "/etc/reach/tls.key": f"{folder}/tls.pem",
    }.items():
        assert shipped in site
        site = site.replace(shipped, here)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {scratch}\n{site} }}"
    )
    command = [program("nginx", folders=["/usr/sbin"]), "-p", folder, "-e", "stderr", "-c", "nginx.conf"]
    with subprocess.Popen(command) as process:
        try:
            until(lambda: process.poll() is not None or accepts(port))
            yield authority
        finally:
            process.kill()
