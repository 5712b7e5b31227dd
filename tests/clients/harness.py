"""Runs dubtape around real clients, with nothing inherited from the caller's environment."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
DUBTAPE = str(Path(os.environ["DUBTAPE_BIN"]).resolve())

Result = subprocess.CompletedProcess[str]


def require_only_loopback() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this through .ci/checks/clients, which takes the network away")


def run(
    project: Path, flags: Sequence[str], command: Sequence[str], env: Mapping[str, str], before: Sequence[str] = ()
) -> Result:
    """The project's home folder lies beside it, unless `env` names one."""
    base = {name: os.environ[name] for name in ("PATH", "NODE_PATH")} | {
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return subprocess.run(
        [*before, DUBTAPE, "run", *flags, "--", *command],
        cwd=project,
        env={**base, "HOME": str(project.parent / "home"), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def expect(holds: object, what: str, result: Result) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}\nstatus {result.returncode}\nstdout:\n{result.stdout}\nstderr:\n{result.stderr}")


def new_project(folder: Path) -> Path:
    folder.mkdir(parents=True)
    (folder / "dubtape.toml").touch()
    return folder


def stored_text(project: Path) -> str:
    files = (path for name in ("cassettes", "goldens") for path in (project / name).rglob("*"))
    return "".join(path.read_text() for path in files if path.is_file())
