"""A scratch project, and dubtape serving it."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.client import Client
from harness.limits import Deadline, NotMeasured
from harness.process import DUBTAPE, Process, free_port
from harness.workload import PATH, Json, encode

Row = tuple[str, str]
ROUTE = f"/openai{PATH}"
STEP_SECONDS = 600


@dataclass
class Server:
    process: Process
    port: int
    client: Client

    def control(self, path: str, body: Json) -> Json:
        answer: Json = json.loads(self.client.expect_ok(f"/_dubtape/{path}", encode(body)))
        return answer

    def in_scope(self, name: str, bodies: list[bytes]) -> Json:
        """Sends `bodies` in a named scope, and returns its verdict."""
        token = self.control("scopes", {"name": name})["token"]
        for body in bodies:
            self.client.expect_ok(f"/_s/{token}{ROUTE}", body)
        return self.control(f"scopes/{token}/close", {"succeeded": True})


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.root.mkdir(exist_ok=True)
        (root / "dubtape.toml").touch()

    @contextmanager
    def serve(self, *flags: str) -> Iterator[Server]:
        port, deadline = free_port(), Deadline("serving", STEP_SECONDS)
        cores = ",".join(map(str, os.sched_getaffinity(0)))
        with Process([DUBTAPE, "serve", f"--port={port}", *flags], {}, cores, self.root) as process:
            process.wait_for_port(port, deadline)
            with Client(port, deadline) as client:
                yield Server(process, port, client)
            process.finish(deadline, terminate=True)

    def seconds(self, *argv: str) -> float:
        """The wall time of a command, which must succeed."""
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.root)}
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise NotMeasured(f"{' '.join(argv)}: {done.stderr.decode()[-500:]}")
        return time.perf_counter() - started
