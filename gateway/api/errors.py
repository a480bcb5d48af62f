"""Mistakes of the calling program, as opposed to those of its model."""

import logging
from typing import Any

from django.http import Http404
from rest_framework.exceptions import APIException
from rest_framework.response import Response

from audit import database
from gateway.observing import metrics

logger = logging.getLogger(__name__)


class ApiError(Exception):
    def __init__(self, status: int, code: str, error: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(error)
        self.status, self.code, self.headers = status, code, headers


def bad_request(error: str, code: str = "invalid_request") -> ApiError:
    return ApiError(400, code, error)


def not_found(what: str) -> ApiError:
    return ApiError(404, "not_found", f"There is no such {what}.")


def handle(error: Exception, context: dict[str, Any]) -> Response:
    """DRF's exception handler."""
    known = _as_api_error(error)
    metrics.count(metrics.ERRORS, known.code)
    return Response({"error": str(known), "code": known.code}, known.status, headers=known.headers)


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, Http404):
        return not_found("route")
    if isinstance(error, APIException):
        return ApiError(error.status_code, str(error.default_code), str(error.detail))
    logger.error("A request failed", exc_info=error)
    if isinstance(error, database.FAILURES):
        sentence = "The gateway cannot use its database. Send the request again later, with the same idempotency key."
        return ApiError(503, "database_unavailable", sentence, {"Retry-After": "5"})
    return ApiError(500, "internal_error", "The gateway failed. Its log has the cause.")
