import pytest

from tests.support.notices import notices
from tests.support.upstream import Upstream


@pytest.fixture
def hook(world):
    """Where notices go."""
    with Upstream() as server:
        yield server
    # A later test's real worker shares the database, and must not find them.
    notices(world).delete()
