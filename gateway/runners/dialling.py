"""The address guard, for drivers that open their own connections."""

from gateway.egress import guard
from gateway.egress.deadline import Deadline
from gateway.runners.base import Ended, NotSent


def addresses_of(host: str, deadline: Deadline, *, internal: bool) -> list[str]:
    """The driver must be given these, and never the name. Raises Ended."""
    try:
        return guard.allowed_addresses(host, deadline, internal=internal)
    except (guard.AddressRefused, guard.Unresolved) as error:
        raise Ended(NotSent(str(error), permanent=isinstance(error, guard.AddressRefused))) from None
