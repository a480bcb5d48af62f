"""The folder that holds all state, and the keys generated into it."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def prepare_home(given: str) -> Path:
    home = Path(given or "~/.agent-reach").expanduser().resolve()
    try:
        (home / "keys").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise ValueError(f"Cannot write in {home}: {error.strerror}. Set REACH_HOME to another folder.") from error
    return home


def generated_keys(home: Path, name: str) -> list[str]:
    """One key a line, newest first. Made on first use."""
    path = home / "keys" / name
    if not path.exists():
        # Linking a finished file means that two processes starting at once agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            draft.write(f"{secrets.token_urlsafe(48)}\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    if not (keys := path.read_text("utf-8-sig").split()):
        raise ValueError(f"The key file {path} is empty. Restore it from a backup.")
    return keys
