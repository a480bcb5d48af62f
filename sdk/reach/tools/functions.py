"""Makes tools of functions, and finds them in modules."""

import dataclasses
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, overload

import docstring_parser

from reach.tools.signatures import Signature
from reach.tools.spec import CallContext, ToolSpec

F = TypeVar("F", bound=Callable[..., Any])


@dataclasses.dataclass
class FunctionSpec(ToolSpec):
    signature: Signature = dataclasses.field(kw_only=True, repr=False, compare=False)

    def _keywords(self, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
        return self.signature.convert(arguments) | dict.fromkeys(self.signature.context_names, context)


@overload
def reach_tool(function: F, /) -> F: ...
@overload
def reach_tool(
    *, name: str | None = None, description: str | None = None, timeout: float = 10.0, read_only: bool = False
) -> Callable[[F], F]: ...
def reach_tool(function: Any = None, /, **options: Any) -> Any:
    """Marks a function as a tool. It stays as callable as it was, and carries its ToolSpec as `spec`."""

    def decorate(function: F) -> F:
        function.__dict__["spec"] = _describe(function, **options)
        return function

    return decorate if function is None else decorate(_checked(function))


def spec_of(tool: ToolSpec | Callable[..., Any]) -> ToolSpec:
    """A function that was never decorated is described on the spot."""
    if isinstance(tool, ToolSpec):
        return tool
    if not (spec := _carried(tool)):
        return _describe(_checked(tool))
    # A bound method, or a wrapper put around the tool, is what must be called.
    return spec if spec.handler is tool else dataclasses.replace(spec, handler=tool)


def tools_in(module: ModuleType) -> dict[str, ToolSpec]:
    """The module's decorated functions and ToolSpecs, by the name under which it holds each."""
    found: dict[int, tuple[str, ToolSpec]] = {}
    for name, value in vars(module).items():
        if isinstance(value, ToolSpec) or _carried(value):
            found.setdefault(id(value), (name, spec_of(value)))
    return dict(found.values())


def _carried(value: Any) -> ToolSpec | None:
    # Read without getattr, which would wake a module's lazy objects.
    spec = inspect.getattr_static(value.__func__ if type(value).__name__ == "method" else value, "spec", None)
    return spec if isinstance(spec, ToolSpec) and callable(value) else None


def _checked(function: Any) -> Any:
    if not inspect.isroutine(function):
        raise TypeError(f"A tool is a function, a ToolSpec or an HTTPTool, and {function!r} is none of them.")
    return function


def _describe(
    function: Callable[..., Any],
    name: str | None = None,
    description: str | None = None,
    timeout: float = 10.0,
    read_only: bool = False,
) -> ToolSpec:
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    signature = Signature(
        function, {each.arg_name: " ".join((each.description or "").split()) for each in docstring.params}
    )
    name = name or function.__name__
    return FunctionSpec(
        name,
        description or (docstring.description or "").strip() or name.replace("_", " ").strip(),
        signature.schema,
        function,
        timeout=timeout,
        read_only=read_only,
        signature=signature,
    )
