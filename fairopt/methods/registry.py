"""The methods that `--method` can name."""

from collections.abc import Sequence
from pkgutil import resolve_name

from fairopt.errors import unknown
from fairopt.methods.interface import Method

# By import path, so that a study loads only the libraries of the methods that it uses.
METHODS = {
    "mlp": "fairopt.methods.mlp:PenalisedMLP",
}


def method_names(asked: Sequence[str]) -> list[str]:
    for name in asked:
        if name != "all" and name not in METHODS:
            raise unknown("method", name, [*METHODS, "all"])
    return list(METHODS) if "all" in asked else list(asked)


def method_class(name: str) -> type[Method]:
    found: type[Method] = resolve_name(METHODS[name])
    return found
