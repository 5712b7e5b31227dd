"""Each SDK records, replays with no key and no provider, and shows a miss as one attempt with dubtape's message.

With no argument, it records from the stand-in and then replays `recorded/`, which a real model answered.
With `URL KEY [CA_FILE]` of a llama.cpp server, it records `recorded/` anew.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import stand_in
from harness import HERE, Result, expect, new_project, require_only_loopback, run, stored_text

RECORDED = HERE / "recorded"
QUESTION = "What is the weather in Paris?"


@dataclass
class Program:
    name: str
    command: list[str]
    for_the_model: list[str]
    others: list[str]

    def run(
        self, project: Path, flags: list[str], clients: list[str], env: dict[str, str], question: str = QUESTION
    ) -> Result:
        return run(project, [f"--scope={self.name}", *flags], [*self.command, question, *clients], env)


PROGRAMS = [
    Program(
        "python",
        [sys.executable, str(HERE / "sdks.py")],
        ["openai_chat", "anthropic_messages", "langchain", "openai_agents"],
        [
            "gemini",
            "vertex",
            "azure",
            "bedrock",
            "bedrock_by_route",
            "openai_file",
            "gemini_upload",
            "anthropic_batch",
            "openai_realtime",
            "gemini_live",
        ],
    ),
    Program(
        "node",
        ["node", str(HERE / "sdks.mjs")],
        ["openai_chat", "anthropic_messages", "vercel_openai", "vercel_anthropic"],
        ["gemini", "gemini_upload"],
    ),
    Program("curl", ["sh", str(HERE / "curl.sh")], ["http1.1", "http2"], []),
]


def all_got(result: Result, clients: list[str]) -> bool:
    return result.returncode == 0 and [line.split()[:2] for line in result.stdout.splitlines()] == [
        [name, "got"] for name in clients
    ]


def accounts(scratch: Path) -> dict[str, str]:
    google = scratch / "google.json"
    secrets = dict.fromkeys(["client_secret", "refresh_token"], stand_in.ACCOUNT_SECRET)
    google.write_text(json.dumps({"type": "authorized_user", "client_id": "shop", **secrets}))
    return dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], stand_in.KEY) | {
        "AWS_ACCESS_KEY_ID": stand_in.AWS_KEY_ID,
        "AWS_SECRET_ACCESS_KEY": stand_in.AWS_SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "GOOGLE_APPLICATION_CREDENTIALS": str(google),
        "AZURE_TENANT_ID": "shop",
        "AZURE_CLIENT_ID": "agent",
        "AZURE_CLIENT_SECRET": stand_in.ACCOUNT_SECRET,
    }


def record_replay_and_miss(program: Program, wire: str, scratch: Path) -> None:
    project, clients = new_project(scratch / f"{program.name}-{wire}"), program.for_the_model + program.others
    with stand_in.StandIn() as provider:
        names = "anthropic gemini vertex azure bedrock oauth2.googleapis.com login.microsoftonline.com"
        upstreams = [
            f"--upstream=openai={provider.url}/v1",
            *(f"--upstream={name}={provider.url}" for name in names.split()),
        ]
        recorded = program.run(project, [f"--wire={wire}", *upstreams], clients, accounts(scratch))
    expect(all_got(recorded, clients), "every client records", recorded)
    expect("CANARY" not in stored_text(project) + recorded.stderr, "no credential is written", recorded)

    replayed = program.run(project, [f"--wire={wire}"], clients, {"CI": "true"})
    expect(replayed.returncode == 0 and replayed.stdout == recorded.stdout, "replay prints the same", replayed)

    missed = program.run(project, [f"--wire={wire}"], clients, {"CI": "true"}, "Is it raining?")
    shown = [line for line in missed.stdout.splitlines() if " failed " in line and "dubtape: " in line]
    expect(missed.returncode == 1 and len(shown) == len(clients), "every client shows the miss", missed)
    expect(f" {len(clients)} missed" in missed.stderr, "no client tries again", missed)
    print(f"ok: {program.name}, --wire {wire}: {', '.join(clients)}")


def replay_the_model(program: Program, scratch: Path) -> None:
    project = shutil.copytree(RECORDED, scratch / f"{program.name}-model")
    replayed = program.run(project, [], program.for_the_model, {"CI": "true"})
    same = replayed.stdout == (RECORDED / f"{program.name}.out").read_text()
    expect(replayed.returncode == 0 and same, "the model's recordings replay", replayed)
    print(f"ok: {program.name}, from the model's recordings")


def record_the_model(url: str, key: str, ca_file: str | None = None) -> None:
    shutil.rmtree(RECORDED, ignore_errors=True)
    project = new_project(RECORDED)
    flags = [
        f"--upstream=openai={url}/v1",
        f"--upstream=anthropic={url}",
        *([f"--upstream-ca={ca_file}"] if ca_file else []),
    ]
    for program in PROGRAMS:
        keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], key)
        recorded = program.run(project, flags, program.for_the_model, keys)
        expect(all_got(recorded, program.for_the_model), "every client records", recorded)
        (project / f"{program.name}.out").write_text(recorded.stdout)


def main() -> None:
    if sys.argv[1:]:
        return record_the_model(*sys.argv[1:])
    require_only_loopback()
    with tempfile.TemporaryDirectory() as scratch:
        for program in PROGRAMS:
            for wire in ("both", "proxy"):
                record_replay_and_miss(program, wire, Path(scratch))
            replay_the_model(program, Path(scratch))


if __name__ == "__main__":
    main()
