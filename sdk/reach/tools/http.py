"""An HTTP endpoint as a tool, to run in this process or to publish to a gateway."""

import os
import re
from typing import Any
from urllib.parse import quote, urlsplit

from reach import strict_json
from reach.tools.spec import CallContext, ToolSpec

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL_HEADER = re.compile(r"(authorization|cookie|api[-_]?key|secret|password|token)\Z", re.IGNORECASE)
# Anything shorter would be found in ordinary data too.
_MIN_SECRET_CHARS = 6
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Failed(Exception):
    """Ends a local call with this status. The message is for the model."""

    def __init__(self, status: str, error: str) -> None:
        super().__init__(error)
        self.status = status


class HTTPTool(ToolSpec):
    """`definition` takes any other key of a tool's definition; only a gateway can run a tool that has one."""

    def __init__(
        self,
        name: str,
        description: str,
        url: str,
        method: str = "GET",
        params_schema: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        permission: dict[str, Any] | None = None,
        *,
        service: str | None = None,
        enabled: bool = True,
        timeout: float = 10.0,
        read_only: bool | None = None,
        **definition: Any,
    ) -> None:
        self.url, self.method, self.service = url, method.upper(), service
        self.headers, self.permission, self.definition = dict(headers or {}), dict(permission or {}), definition
        if self.method not in METHODS:
            raise ValueError(f"The method of {name} must be one of {', '.join(METHODS)}.")
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or "{" in address.netloc or "${" in url:
            raise ValueError(f"The url of {name} must be like https://shop.example.com/orders/{{order_id}}.")
        reads = self.method in ("GET", "HEAD") if read_only is None else read_only
        super().__init__(name, description, params_schema or {}, self._send, enabled, timeout, read_only=reads)

    def _keywords(self, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
        if unenforced := [*self.definition, *(f"permission.{key}" for key in self.permission if key != "roles")]:
            raise Failed("forbidden", f"This tool runs only on a gateway, since it has {', '.join(unenforced)}.")
        if (roles := self.permission.get("roles")) and not set(roles) & set(context.roles):
            raise Failed("forbidden", "This user does not have a role that may use this tool.")
        return arguments

    def _send(self, /, **arguments: Any) -> Any:
        import httpx

        url = httpx.URL(_PLACEHOLDER.sub(lambda found: _segment(found[1], arguments.get(found[1])), self.url))
        rest = {name: value for name, value in arguments.items() if name not in _PLACEHOLDER.findall(self.url)}
        in_query = self.method in ("GET", "HEAD", "DELETE")
        if in_query and rest:
            url = url.copy_merge_params({name: _query(value) for name, value in rest.items() if value is not None})
        headers = {name: from_environment(value) for name, value in self.headers.items()}
        try:
            reply = httpx.request(
                self.method, url, headers=headers, json=None if in_query else rest, timeout=self.timeout
            )
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise Failed("unavailable", "The service cannot be reached. Nothing was sent.") from None
        except httpx.HTTPError as error:
            raise Failed(self._unsure(), f"The service did not answer ({type(error).__name__}).") from None
        try:
            data = strict_json.loads(reply.text)
        except strict_json.BadJSON:
            data = reply.text or None
        data = _hidden(data, self._secrets(headers))
        if not reply.is_success:
            status = "error" if reply.is_client_error and reply.status_code != 408 else self._unsure()
            said = strict_json.dumps(data) if isinstance(data, dict | list) else str(data or "")
            raise Failed(status, f"The service answered {reply.status_code}: {said[:500]}")
        return data

    def _unsure(self) -> str:
        return "error" if self.read_only else "unknown"

    def _secrets(self, sent: dict[str, str]) -> list[str]:
        variables = [os.environ[name].strip() for name in _VARIABLE.findall(" ".join(self.headers.values()))]
        credentials = [
            sent[name].split(" ", 1)[-1] for name, value in self.headers.items() if is_credential(name, value)
        ]
        return sorted(
            {each for each in variables + credentials if len(each) >= _MIN_SECRET_CHARS}, key=len, reverse=True
        )


def is_credential(header: str, value: str) -> bool:
    return bool(_CREDENTIAL_HEADER.search(header) or _VARIABLE.search(value))


def _hidden(value: Any, secrets: list[str]) -> Any:
    """After parsing, since JSON can spell one text in many ways."""
    if isinstance(value, dict):
        return {_hidden(key, secrets): _hidden(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, "***")
    return "***" if type(value) is int and str(value) in secrets else value


def from_environment(template: str) -> str:
    def value(found: re.Match[str]) -> str:
        if not (text := os.environ.get(found[1], "").strip()):
            raise LookupError(f"The environment variable {found[1]} is not set.")
        return text

    return _VARIABLE.sub(value, template)


def _segment(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else strict_json.dumps(value)
    if value is None or text in ("", ".", ".."):
        raise Failed(
            "validation_error", f"Correct the arguments and call again. {name}: Give a value that is not . or .."
        )
    return quote(text, safe="")


def _query(value: Any) -> Any:
    if isinstance(value, list):
        return [item if isinstance(item, str) else strict_json.dumps(item) for item in value]
    return value if isinstance(value, str) else strict_json.dumps(value)
