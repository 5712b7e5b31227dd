"""Deciding on goldens: `review` in a pseudo-terminal, and `cargo insta`."""

import os
import subprocess

import pexpect
import pytest
from conftest import Project


def review(project: Project, changes: dict[str, str]) -> pexpect.spawn:
    for scope, limit in changes.items():
        project.golden(scope)
        project.golden(scope, limit, ending=".snap.new")
    env = {**project.env, "TERM": "xterm"}
    return pexpect.spawn(str(project.tools / "dubtape"), ["review"], cwd=project.root, env=env, encoding="utf-8")


def answer(terminal: pexpect.spawn, shown: list[str], key: str) -> None:
    for text in [*shown, "quit"]:
        terminal.expect_exact(text)
    # The echo goes off once the key is awaited.
    assert terminal.waitnoecho()
    terminal.send(key)


def finish(terminal: pexpect.spawn) -> str:
    output = terminal.read()
    terminal.close()
    assert terminal.exitstatus == 0, output
    return str(output)


def files_with(project: Project, text: str) -> list[str]:
    return sorted(path.name for path in (project.root / "goldens").iterdir() if text in path.read_text())


def test_each_key_decides_what_it_says(project: Project) -> None:
    terminal = review(project, {"a": "$250", "b": "$1", "c": "$250", "d": "$2", "e": "$3", "f": "$250"})
    answer(terminal, ["1 of 6", "\x1b[7m", "250", "accept all 3 with this same change"], "A")
    answer(terminal, ["4 of 6"], "r")
    answer(terminal, ["5 of 6"], "x\rs")
    answer(terminal, ["6 of 6"], "a")
    assert "Accepted 4 goldens" in finish(terminal)
    assert files_with(project, "$250.") == ["a.snap", "c.snap", "f.snap"]
    assert files_with(project, "$100.") == ["b.snap", "d.snap"]
    assert [files_with(project, limit) for limit in ("$1.", "$2.", "$3.")] == [[], ["d.snap.new"], ["e.snap"]]


@pytest.mark.parametrize("key", ["q", "\x03", "\x04"])
def test_quitting_keeps_what_was_decided_and_leaves_the_rest(project: Project, key: str) -> None:
    terminal = review(project, {"a": "$250", "b": "$250", "c": "$250"})
    answer(terminal, ["1 of 3"], "a")
    answer(terminal, ["2 of 3", "accept all 2"], key)
    assert "Skipped 2 goldens" in finish(terminal)
    assert files_with(project, "$250") == ["a.snap", "b.snap.new", "c.snap.new"]


def test_cargo_insta_accepts_a_pending_golden(project: Project) -> None:
    project.write("Cargo.toml", '[package]\nname = "shop"\nedition = "2024"\n')
    project.write("src/lib.rs", "")
    project.write(".gitignore", "*.snap.new\n")
    project.golden("shop")
    ask = (
        """curl -s "$OPENAI_BASE_URL/chat/completions" -d '{"model":"m","messages":[{"role":"user","content":"Hi"}]}'"""
    )
    project.write("scenarios/shop.yaml", f'run: |\n  {ask} > /dev/null\nscript: [{{text: "---\\nFine. \\r\\n\\n"}}]\n')
    with pytest.raises(subprocess.CalledProcessError):
        project.run("dubtape", "test")
    pending = (project.root / "goldens/shop.snap.new").read_text()
    assert "Fine. \\r" in pending
    subprocess.run(["cargo", "insta", "accept"], cwd=project.root, env={**os.environ, "CI": ""}, check=True)
    assert [path.read_text() for path in (project.root / "goldens").iterdir()] == [pending]
    project.run("dubtape", "test")
