"""The scope names of tests and shared fixtures. Cassettes are filed under them, so they must never change."""

import json
from enum import Enum
from typing import Any

import pytest


def of_test(item: pytest.Item) -> str:
    """`tests/test_shop.py::TestRefund::test_full[a/b]` is `tests/test_shop/TestRefund/test_full[a%2Fb]`."""
    # xdist adds a test's group to its id, so only the parent's is used.
    return f"{of_id(item.parent.nodeid if item.parent else '')}/{escape(item.name)}".lstrip("/")


def of_id(node_id: str) -> str:
    path, *inner = node_id.split("::")
    return "/".join([path.removesuffix(".py"), *map(escape, inner)]) if path != "." else ""


def escape(name: str) -> str:
    return name.replace("/", "%2F")


class Fixtures:
    """Names each set-up of a shared fixture by what it is, and not by the test that happened to need it first."""

    def __init__(self) -> None:
        self._parameters: dict[str, dict[str, str]] = {}

    def name(self, fixture: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest) -> str:
        # A fixture is set up anew for each parameter of those that it builds on.
        parameters = {key: value for used in fixture.argnames for key, value in self._parameters.get(used, {}).items()}
        if hasattr(request, "param"):
            parameters[fixture.argname] = _spell(request.param, getattr(request, "param_index", 0))
        self._parameters[fixture.argname] = parameters

        owner = max(of_id(request.node.nodeid), of_id(fixture.baseid), key=len)
        kind = "override" if fixture.argname in fixture.argnames else "fixture"
        suffix = f"[{'-'.join(parameters.values())}]" if parameters else ""
        return f"{owner}/{kind}.{escape(fixture.argname + suffix)}".lstrip("/")


def _spell(parameter: object, index: int) -> str:
    """The same in every process, which a `repr` is not."""

    def stand_in(value: object) -> str:
        return str(value) if isinstance(value, Enum) else getattr(value, "__name__", f"{type(value).__name__}{index}")

    return parameter if isinstance(parameter, str) else json.dumps(parameter, default=stand_in, skipkeys=True)
