"""A scratch project whose goldens the tests write themselves."""

import os
import subprocess
from pathlib import Path

import pytest

RULES = ("You run a shop.", "Never refund over $100.", *(f"Rule {number}: be kind." for number in range(12)))


class Project:
    def __init__(self, scratch: Path) -> None:
        self.root = scratch / "project"
        self.tools = scratch / "tools"
        self.tools.mkdir()
        (self.tools / "dubtape").symlink_to(os.environ["DUBTAPE_BIN"])
        self.env = {"PATH": f"{self.tools}:{os.environ['PATH']}", "HOME": str(scratch), "LANG": "C.UTF-8"}
        self.write("dubtape.toml", "")
        self.run("git", "init", "-q", "-b", "main")

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def golden(self, scope: str, limit: str = "$100", answer: str = "| Fine.", ending: str = ".snap") -> Path:
        system = "".join(f"  | {rule.replace('$100', limit)}\n" for rule in RULES)
        body = f"# conversation with https://llm.test/chat\nsystem\n{system}user\n  | Ask {scope}\nanswer\n  {answer}\n"
        return self.write(f"goldens/{scope}{ending}", f"---\nsource: dubtape\n---\n{body}")

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, cwd=self.root, env=self.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def commit(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Step")

    def diff(self, view: str) -> str:
        return self.run("dubtape", "diff", "--base=main", f"--format={view}")


@pytest.fixture
def project(tmp_path: Path) -> Project:
    return Project(tmp_path)
