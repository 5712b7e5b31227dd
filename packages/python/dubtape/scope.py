"""An open scope, which is what the `dubtape` fixture gives a test."""

import os
from collections.abc import Mapping
from typing import Any

from .calls import Call
from .control import Control, set_variables


class Scope:
    name: str
    """Its path under `cassettes/` and `goldens/`."""
    url: str
    """Stands for `$DUBTAPE_URL`, and leads to this scope only."""

    def __init__(self, control: Control, opening: Mapping[str, Any]) -> None:
        opened = control.ask("scopes", opening)
        self.name, self.url = opened["name"], opened["url"]
        self._control = control
        self._path = f"scopes/{opened['token']}"
        self._lent_keys: dict[str, str | None] = {}

    @property
    def calls(self) -> list[Call]:
        """The calls so far, in the order of their answers."""
        calls: list[Call] = self._control.ask(f"{self._path}/calls")["calls"]
        return calls

    def script(self, *turns: str | Mapping[str, Any]) -> None:
        """Answers the next calls with written turns, in place of a provider. A string is short for `{"text": …}`."""
        script = [{"text": turn} if isinstance(turn, str) else turn for turn in turns]
        keys = self._control.ask(f"{self._path}/script", {"script": script})["keys"]
        self._lent_keys.update(set_variables({name: key for name, key in keys.items() if not os.environ.get(name)}))

    def fault(self, **fault: Any) -> None:
        """Makes calls go wrong, as in `fault(call=1, status=429)`."""
        self._control.ask(f"{self._path}/script", {"faults": [fault]})

    def _close(self, *, succeeded: bool) -> str | None:
        """What is wrong with the scope, if anything."""
        set_variables(self._lent_keys)
        verdict = self._control.ask(f"{self._path}/close", {"succeeded": succeeded})
        return verdict["summary"].rstrip() if verdict["status"] else None
