"""Claude Code and Codex record a task on one person's machine, and replay it on another's, on another day.

Their prompts are their makers' texts, so these recordings stay in a temporary folder.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import stand_in
from harness import HERE, expect, new_project, require_only_loopback, run, stored_text
from turns import Json, Turn, call

PERSONAL = "CANARY personal"
SKILL = f"---\nname: canary-skill\ndescription: {PERSONAL} skill\n---\nDo it my way.\n"
PERSONAL_FILES = {
    ".claude/CLAUDE.md": f"{PERSONAL} instructions",
    ".claude/rules/mine.md": f"{PERSONAL} rule",
    ".claude/skills/canary-skill/SKILL.md": SKILL,
    ".codex/AGENTS.md": f"{PERSONAL} instructions",
    ".agents/skills/canary-skill/SKILL.md": SKILL,
}


def claude_task(project: Path, last_request: Callable[[], str]) -> Iterator[Turn]:
    note = str(project / "note.txt")
    yield call("Read", file_path=note)
    yield call("Edit", file_path=note, old_string="old", new_string="new")
    yield call("Bash", command="seq 30000")
    yield call("Read", file_path=re.findall(r"saved to: (\S+?\.txt)", last_request())[-1], limit=2)
    yield call(
        "Agent", description="Look", prompt="Look around", subagent_type="general-purpose", run_in_background=False
    )
    yield Turn("All is well.")
    yield call("Bash", command="sleep 600", run_in_background=True)
    yield call("TaskStop", task_id=re.findall(r"with ID: (\w+)", last_request())[-1])


def codex_task(project: Path, last_request: Callable[[], str]) -> Iterator[Turn]:
    yield call("exec_command", cmd=f"cat {project}/note.txt && pwd", login=False)
    yield call("exec_command", cmd="head -n 1", login=False, tty=True, yield_time_ms=250)
    process = int(re.findall(r"session ID (\d+)", last_request())[-1])
    yield call("write_stdin", session_id=process, chars="hello\n", yield_time_ms=20_000)
    yield Turn(f"*** Begin Patch\n*** Update File: {project}/note.txt\n@@\n-old\n+new\n*** End Patch", "apply_patch")


@dataclass
class Agent:
    name: str
    command: list[str]
    task: Callable[[Path, Callable[[], str]], Iterator[Turn]]


AGENTS = [
    Agent("claude", [sys.executable, str(HERE / "claude_agent.py")], claude_task),
    Agent("codex", ["codex", "exec", "--sandbox", "danger-full-access"], codex_task),
]


def checkout(home: Path, folder: str, branch: str) -> Path:
    project = new_project(home / folder)
    (project / "note.txt").write_text("old\n")
    (project / "CLAUDE.md").write_text("Keep notes short.\n")
    (project / "AGENTS.md").write_text("Keep notes short.\n")
    steps = f"git init -q -b {branch} && git config user.name 'CANARY {home.name}' && git config user.email a@b.test"
    subprocess.run(f"{steps} && git add -A && git commit -qm 'CANARY {branch}'", shell=True, cwd=project, check=True)
    return project


def record(agent: Agent, wire: str, home: Path) -> Path:
    project = checkout(home, "work/shop_app", "feature")
    for name, text in PERSONAL_FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    requests: list[Json] = []
    task = agent.task(project, lambda: json.dumps(requests[-1]))

    def model(request: Json) -> Turn:
        requests.append(request)
        return next(task, Turn("Done."))

    env = dict.fromkeys(["ANTHROPIC_API_KEY", "CODEX_API_KEY"], stand_in.KEY)
    env |= {"HOME": str(home), "SHELL": "/bin/bash", "TZ": "Pacific/Kiritimati"}
    with stand_in.StandIn(model) as provider:
        flags = [
            "--scope=edit",
            f"--wire={wire}",
            f"--upstream=anthropic={provider.url}",
            f"--upstream=openai={provider.url}/v1",
        ]
        result = run(project, flags, [*agent.command, "Edit the note"], env)
    expect(result.returncode == 0 and (project / "note.txt").read_text() == "new\n", "it records its task", result)
    leaks = re.findall(f".{{0,80}}(?:canary|{re.escape(str(home))}).{{0,80}}", stored_text(project), re.IGNORECASE)
    expect(not leaks, f"nothing personal is stored: {leaks}", result)
    (project / "note.txt").write_text("old\n")
    return project


def replay(agent: Agent, wire: str, recorded: Path, home: Path) -> None:
    project = checkout(home, "a.longer/path/to/checkout", "main")
    for name in ("cassettes", "goldens"):
        if (recorded / name).exists():
            shutil.copytree(recorded / name, project / name)
    (home / "temp").mkdir()
    # The two time zones are 25 hours apart, so the date always differs. `setarch` changes the kernel's version.
    env = {"CI": "true", "HOME": str(home), "TMPDIR": str(home / "temp"), "SHELL": "/bin/sh", "TZ": "Pacific/Pago_Pago"}
    flags = ["--scope=edit", f"--wire={wire}"]
    result = run(project, flags, [*agent.command, "Edit the note"], env, before=["setarch", "--uname-2.6"])
    notes = [(folder / "note.txt").read_text() for folder in (project, recorded)]
    expect(result.returncode == 0 and notes == ["new\n", "old\n"], f"replay edits its own file: {notes}", result)

    missed = run(project, flags, [*agent.command, "Delete the note"], env)
    expect(missed.returncode != 0 and " 1 missed" in missed.stderr, "a miss is one attempt", missed)


def main() -> None:
    require_only_loopback()
    for agent, wire in [(AGENTS[0], "both"), (AGENTS[0], "proxy"), (AGENTS[1], "both")]:
        with tempfile.TemporaryDirectory() as scratch:
            recorded = record(agent, wire, Path(scratch, "author"))
            replay(agent, wire, recorded, Path(scratch, "runner"))
        print(f"ok: {agent.name}, --wire {wire}")


if __name__ == "__main__":
    main()
