import pytest
from django.conf import settings


@pytest.fixture(autouse=True, params=["database", "redis"])
def backend(request, monkeypatch, database):
    """Every test in this folder runs on both stores."""
    monkeypatch.setattr(settings, "REDIS_URL", request.getfixturevalue("redis_url") if request.param == "redis" else "")
