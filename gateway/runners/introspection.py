"""Asks a target what it takes, for the registry. A module is imported in a worker, never in the gateway."""

from typing import Any

from django.utils.translation import gettext as _

from gateway.egress.deadline import Deadline
from gateway.runners.base import Ended
from gateway.runners.python import pool
from registry import introspection
from registry.catalog import LiveService
from registry.definitions.target_checks import module_faults
from registry.definitions.targets import Function, Procedure
from registry.errors import invalid, refuse_any

REFLECTION_SECONDS = 5


def offer_readers() -> None:
    introspection.READERS.update(python=_function_parameters, grpc=_request_parameters)


def module_tools(module: str) -> list[dict[str, Any]]:
    """Raises Invalid."""
    return _ask_worker(module, {"module": module, "seconds": pool.LOAD_SECONDS}, "")


def _function_parameters(target: Function, service: LiveService | None) -> dict[str, Any]:
    request = pool.request_for(target.function, pool.LOAD_SECONDS)
    return dict(_ask_worker(target.module, request, "python.function")[0]["parameters"])


def _ask_worker(module: str, request: dict[str, Any], key: str) -> list[dict[str, Any]]:
    refuse_any(module_faults(module, key))
    worker, deadline = pool.Worker(), Deadline.after(pool.LOAD_SECONDS)
    try:
        worker.send(request, deadline)
        reply = worker.receive(deadline)
    except (EOFError, OSError):
        raise invalid(key, _("Importing %s ended the process, or did not finish.") % module) from None
    finally:
        worker.stop()
    if "unusable" in reply:
        raise invalid(key, f"{request.get('function', module)}: {reply['unusable']}")
    return list(reply["tools"])


def _request_parameters(target: Procedure, service: LiveService | None) -> dict[str, Any]:
    from gateway.runners.grpc.runner import GrpcRunner
    from registry.protobuf.descriptors import Unusable
    from registry.protobuf.schemas import request_schema

    assert service, "A gRPC method has a service."
    try:
        return request_schema(
            GrpcRunner(target, service).descriptors(Deadline.after(REFLECTION_SECONDS)), target.method
        )
    except (Ended, Unusable) as error:
        raise invalid("grpc.method", _("The method's parameters could not be read. %s") % error) from None
