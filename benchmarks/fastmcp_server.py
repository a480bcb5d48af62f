"""FastMCP in front of the upstream, as its documentation sets it up. Runs in benchmarks/.venv."""

import sys

import httpx2
from fastmcp import FastMCP

OPERATION = {
    "operationId": "check_stock",
    "parameters": [
        {"name": "sku", "in": "path", "required": True, "schema": {"type": "string"}},
        {"name": "quantity", "in": "query", "schema": {"type": "integer", "minimum": 1}},
    ],
    "responses": {"200": {"description": "The stock."}},
}
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {"/stock/{sku}": {"get": OPERATION}},
}

if __name__ == "__main__":
    port, upstream = sys.argv[1:]
    FastMCP.from_openapi(DOCUMENT, httpx2.AsyncClient(base_url=upstream, trust_env=False)).run(
        "http",
        host="127.0.0.1",
        port=int(port),
        stateless_http=True,
        json_response=True,
        show_banner=False,
        log_level="error",
        uvicorn_config={"access_log": False},
    )
