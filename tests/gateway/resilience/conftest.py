import pytest

from gateway.resilience import retries


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0.005)
