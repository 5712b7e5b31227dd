"""The proxy's process and its control API. Nothing here knows about pytest."""

import json
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from io import BufferedRWPair
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Variables = Mapping[str, str | None]
"""Changes to the environment. `None` removes a variable."""


class DubtapeError(Exception):
    """The proxy could not be started or reached, or it refused what was asked."""


class Control:
    """One connection to the control API at a `$DUBTAPE_URL`.

    It speaks HTTP itself: `http.client` would double what the plugin adds to a test, and tests patch it.
    """

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url.rstrip("/"))
        self._stream: BufferedRWPair | None = None
        self._lock = threading.Lock()
        self._process = os.getpid()

    def ask(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """A POST of `body`, or a GET if there is none."""
        method, data = ("GET", "") if body is None else ("POST", json.dumps(body))
        line = f"{method} {self._url.path}/_dubtape/{path} HTTP/1.1"
        request = f"{line}\r\nhost: {self._url.netloc}\r\ncontent-length: {len(data)}\r\n\r\n{data}"
        with self._lock:
            try:
                answer = json.loads(self._exchange(request.encode()))
            except BaseException as error:
                # After an interrupt or a test's timeout, the answer that is left must not pass for the next one.
                self.close()
                if isinstance(error, OSError | ValueError):
                    raise DubtapeError(f"cannot reach dubtape: {error}") from error
                raise
        if "error" in answer:
            raise DubtapeError(answer["error"]["message"])
        return answer

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            with suppress(OSError):
                stream.close()

    def _exchange(self, request: bytes) -> bytes:
        # A forked child must not read its parent's answers.
        if self._stream is None or self._process != os.getpid():
            with socket.create_connection((self._url.hostname, self._url.port or 80), timeout=None) as connection:
                self._stream, self._process = connection.makefile("rwb"), os.getpid()
        self._stream.write(request)
        self._stream.flush()
        length = 0
        while (line := self._stream.readline()) != b"\r\n":
            if not line:
                raise ConnectionError("it has ended")
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        return self._stream.read(length)


class Server:
    """A proxy that ends when this process does, however that happens."""

    def __init__(self, runner: str, folder: Path, flags: Sequence[str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `stop`)
        reading, writing = os.pipe()
        self._leash = os.fdopen(writing, "wb", buffering=0)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leash.close)
        try:
            # In a session of its own it outlasts Ctrl-C, so that the test that was running can still be closed.
            self._process = subprocess.Popen(
                [find_binary(), "serve", f"--attached={runner}", *flags],
                cwd=folder,
                stdin=reading,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            raise DubtapeError(f"cannot start dubtape: {error}") from error
        finally:
            os.close(reading)
        assert self._process.stdout is not None
        with self._process.stdout as output:
            self.url = output.readline().decode().strip()
        if not self.url.startswith("http://"):
            raise DubtapeError(f"dubtape did not start:\n{self.stop(finished=False)[1]}")

    def stop(self, *, finished: bool) -> tuple[int, str]:
        """The exit status and the summary. `finished` tells whether the tests ran to their end."""
        with self._leash, self._log:
            if finished and self._process.poll() is None:
                self._leash.write(b"\n")
            self._leash.close()
            status = self._process.wait()
            self._log.seek(0)
            return status, self._log.read().decode(errors="replace").rstrip()


def find_binary() -> str:
    """`$DUBTAPE_BIN`, else the wheel's own, which need not be on the `PATH`."""
    if chosen := os.environ.get("DUBTAPE_BIN"):
        return os.path.abspath(chosen)
    installed = (file for file in metadata.files("dubtape") or [] if file.name in ("dubtape", "dubtape.exe"))
    return next((str(file.locate()) for file in installed), "dubtape")


def variables_of(answer: Mapping[str, Any]) -> Variables:
    return {**dict.fromkeys(answer["unset"]), **answer["env"]}


def set_variables(variables: Variables) -> Variables:
    """Changes this process's environment, and returns the changes that undo it."""
    before = {name: os.environ.get(name) for name in variables}
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before
