"""A scratch project in which a real test runner is run, with a clean environment."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from urllib.parse import urlsplit

import pytest
from provider import KEY, Provider, serving

collect_ignore = ["pytest-suite"]


class Project:
    def __init__(self, root: Path, provider: Provider) -> None:
        self.root, self.provider = root, provider
        self.offline = {"PATH": os.environ["PATH"], "HOME": str(root.parent), "NO_COLOR": "1", "COLUMNS": "200"}
        self.offline["PYTEST_ADDOPTS"] = "--tb=short -o asyncio_default_fixture_loop_scope=function"
        self.online = {**self.offline, "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": KEY}
        self.write("dubtape.toml", "")

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(dedent(text))

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def copy(self, folder: str) -> None:
        shutil.copytree(Path(__file__).parent / folder, self.root, dirs_exist_ok=True)

    def files(self, folder: str) -> dict[str, str]:
        paths = sorted(path for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root / folder).as_posix(): path.read_text() for path in paths}

    def record(self, *command: str, status: int = 0, **variables: str) -> str:
        return self._run(command, status, {**self.online, **variables})

    def replay(self, *command: str, status: int = 0, **variables: str) -> str:
        """As in CI: no key, and nothing reaches the provider."""
        asked = len(self.provider.asked)
        output = self._run(command, status, {**self.offline, "CI": "true", **variables})
        assert len(self.provider.asked) == asked
        return output

    def was_whole(self, dubtape: str, *command: str) -> bool:
        """Runs `command` under `dubtape run`, then votes for "whole", which only stands if the plugin did too."""
        vote = (
            "import os, urllib.request as web\n"
            "print(web.urlopen(os.environ['DUBTAPE_URL'] + '/_dubtape/run', b'{\"whole\": true}').read().decode())"
        )
        output = self.record(dubtape, "run", "--", "sh", "-c", '"$@" >&2 && python -c "$0"', vote, *command)
        return json.loads(output.splitlines()[0])["whole"]

    def kill_and_await_the_proxy(self, *command: str) -> None:
        """Kills the runner once its test has written `$DUBTAPE_URL` to url.json, and waits for that port to close."""
        with subprocess.Popen(command, cwd=self.root, env=self.online, stdout=subprocess.DEVNULL) as runner:
            while not (self.root / "url.json").exists():
                assert runner.poll() is None
                time.sleep(0.02)
            runner.kill()
        address = "127.0.0.1", urlsplit(json.loads((self.root / "url.json").read_text())).port
        with pytest.raises(ConnectionError):
            for _ in range(600):
                socket.create_connection(address).close()
                time.sleep(0.1)

    def _run(self, command: tuple[str, ...], status: int, env: dict[str, str]) -> str:
        done = subprocess.run(
            command, cwd=self.root, env=env, text=True, timeout=600, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    with serving() as provider:
        yield Project(tmp_path / "project", provider)
