from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from gateway.api.description import Error
from gateway.api.views import OpenView
from registry import catalog


class Health(BaseModel):
    status: str


class HealthView(OpenView):
    @extend_schema(
        operation_id="health", summary="Whether this process can take calls", responses={200: Health, 503: Error}
    )
    def get(self, request: Request) -> Response:
        # The catalogue is never a second old, so having it means that the database has just answered.
        catalog.current()
        return Response({"status": "ok"})
