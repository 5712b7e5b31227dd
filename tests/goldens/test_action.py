"""Lints the GitHub Action, and runs its steps as a runner would, against a stand-in for `gh`."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest
import yaml
from conftest import Project

REPOSITORY = Path(__file__).parents[2]
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


class Runner:
    """A pull request from `work` to `base`, checked out as actions/checkout does it: one merge commit deep."""

    def __init__(self, project: Project, base: str = "main") -> None:
        self.project, self.base, self.scratch = project, base, project.root.parent
        self.comments = self.scratch / "comments.json"
        self.comments.write_text("[]")
        self.attached: list[str] = []
        self.jobs = 0
        (project.tools / "gh").symlink_to(Path(__file__).with_name("gh"))
        project.run("git", "checkout", "-qB", base)
        project.golden("shop")
        project.commit()
        project.run("git", "checkout", "-qb", "work")

    def push(self, limit: str) -> None:
        self.project.golden("shop", limit)
        self.project.write("note.txt", limit)
        self.project.commit()

    def check_out(self) -> Path:
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        self.project.run("git", "checkout", "-q", "--detach", self.base)
        self.project.run("git", *identity, "merge", "-q", "--no-ff", "-m", "Merge", "work")
        self.project.run("git", "update-ref", "refs/pull/7/merge", "HEAD")
        self.project.run("git", "checkout", "-q", "work")
        self.jobs += 1
        clone = str(self.scratch / f"job-{self.jobs}")
        self.project.run("git", "init", "-q", "-b", "none", clone)
        self.project.run("git", "-C", clone, "remote", "add", "origin", self.project.root.as_uri())
        self.project.run("git", "-C", clone, "fetch", "-q", "--depth=1", "origin", "refs/pull/7/merge")
        self.project.run("git", "-C", clone, "checkout", "-q", "FETCH_HEAD")
        return Path(clone)

    def job(self, command: str = "true", token: str = "writes") -> bool:
        """Whether the job passed."""
        clone, passed = self.check_out(), True
        self.summary, outputs = self.scratch / f"summary-{self.jobs}", self.scratch / "outputs"
        context: dict[str, Any] = {"github.base_ref": self.base, "github.token": token}
        context["github.event.pull_request.number"] = 7
        context |= {f"inputs.{name}": fill(given["default"], context) for name, given in ACTION["inputs"].items()}
        context["inputs.run"] = command
        env = {**self.project.env, "CI": "true", "GITHUB_REPOSITORY": "acme/shop", "RUNNER_TEMP": str(self.scratch)}
        env |= {"GITHUB_STEP_SUMMARY": str(self.summary), "GITHUB_OUTPUT": str(outputs), "COMMENTS": str(self.comments)}
        for step in ACTION["runs"]["steps"]:
            name, outcome = f"steps.{step.get('id')}", "skipped"
            outputs.write_text("")
            if evaluate(EXPRESSION.sub(r"\1", step["if"]), context) if "if" in step else passed:
                outcome = "success"
                if "uses" in step:
                    self.attached.append(Path(fill(step["with"]["path"], context)).read_text())
                    outputs.write_text("artifact-url=https://github.test/page")
                else:
                    own = {variable: fill(value, context) for variable, value in step.get("env", {}).items()}
                    script = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
                    if subprocess.run(script, cwd=clone, env=env | own, check=False).returncode:
                        outcome, passed = "failure", False
            context[f"{name}.outcome"] = outcome
            context |= dict(f"{name}.outputs.{line}".split("=", 1) for line in outputs.read_text().splitlines())
        return passed

    def bodies(self) -> list[str]:
        return [comment["body"] for comment in json.loads(self.comments.read_text())]


def evaluate(expression: str, context: dict[str, Any]) -> Any:
    if " || " in expression:
        return next(filter(None, (evaluate(part, context) for part in expression.split(" || "))), "")
    if " && " in expression:
        return all(evaluate(part, context) for part in expression.split(" && "))
    if comparison := re.fullmatch(r"(\S+) ([!=])= '(.*)'", expression):
        return (context[comparison[1]] == comparison[3]) == (comparison[2] == "=")
    return expression == "!cancelled()" or context[expression]


def fill(text: str, context: dict[str, Any]) -> str:
    return EXPRESSION.sub(lambda found: str(evaluate(found[1], context)), text)


def test_actionlint_accepts_the_action_and_the_documented_workflow(project: Project) -> None:
    # actionlint looks inside a workflow's steps only, so the action's steps are given to it as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    project.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    documented = (REPOSITORY / "docs/pull-requests.md").read_text().split("```yaml\n")[1].split("```")[0]
    project.write(".github/workflows/documented.yml", re.sub(r"OWNER/dubtape@\S+", "./", documented))
    project.write("action.yml", (REPOSITORY / "action.yml").read_text())
    project.run("actionlint")
    project.run("shellcheck", str(Path(__file__).with_name("gh")))
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_one_comment_is_kept_up_to_date(project: Project) -> None:
    runner = Runner(project)
    runner.push("$100")
    assert runner.job('[ "$DUBTAPE_MODE" = replay ]') and runner.bodies() == []

    copy = {"id": 1, "user": {"login": "someone"}, "body": "<!-- dubtape report dubtape --> a copy"}
    runner.comments.write_text(json.dumps([copy]))
    for limit, expected in (("$250", "$250"), ("$300", "$300"), ("$100", "No golden changed")):
        runner.push(limit)
        assert runner.job()
        theirs, ours = runner.bodies()
        assert theirs == copy["body"] and expected in ours and "https://github.test/page" in ours
        assert expected in runner.summary.read_text() and runner.attached[-1].startswith("<!doctype html>")


@pytest.mark.parametrize("command", ["true", "dubtape run --scope shop -- true"])
@pytest.mark.parametrize("token", ["writes", "read-only"])
def test_the_replay_alone_decides_the_job_also_on_a_fork(project: Project, command: str, token: str) -> None:
    runner = Runner(project)
    runner.push("$250")
    assert runner.job(command, token) == (command == "true")
    summary = runner.summary.read_text()
    assert "$250" in summary and ("The replay failed" in summary) == (command != "true")
    assert len(runner.bodies()) == (token == "writes")


def test_no_text_of_the_pull_request_reaches_a_shell(project: Project) -> None:
    runner = Runner(project, base="a$(touch${IFS}ran)`touch${IFS}ran`")
    text = "$(touch ran) `touch ran` \"; touch ran; '"
    runner.push(text)
    assert runner.job() and text in runner.bodies()[0]
    assert not list(runner.scratch.rglob("ran"))
