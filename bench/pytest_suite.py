#!/usr/bin/env python3
"""Times the pytest plugin: what it adds to a test, and a suite's replay beside pytest-recording's and cassetter's.

    maturin build --release --out dist
    python3 bench/pytest_suite.py dist/*.whl

Each tool gets a virtual environment of its own, with the same pytest and OpenAI SDK, and records the 200 tests of
tests/plugins/pytest-suite from a stand-in provider. The other two are set to match on the body, as dubtape does; only
dubtape also compares a golden. Times are of whole pytest processes, so they include starting the proxy. Exits 1 if the
plugin adds 2 ms or more to a test.
"""

import argparse
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TARGET_MS = 2.0
PLUGIN_TESTS = Path(__file__).resolve().parent.parent / "tests" / "plugins"
COMMON = ["pytest==9.2.0", "openai==3.77.0"]
MARK_ALL = """
import pytest

@pytest.fixture(scope="module")
def vcr_config():
    return {"match_on": ["method", "uri", "body"]}

def pytest_itemcollected(item):
    item.add_marker(pytest.mark.vcr)
"""


@dataclass
class Tool:
    name: str
    packages: list[str]
    record: str
    replay: str
    conftest: str = ""

    def install(self, scratch: Path) -> None:
        venv = scratch / self.name / "venv"
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", *COMMON, *self.packages], check=True)
        suite = shutil.copytree(PLUGIN_TESTS / "pytest-suite", scratch / self.name / "suite")
        (suite / "conftest.py").write_text(self.conftest)
        (suite / "dubtape.toml").touch()

    def timed(self, scratch: Path, arguments: list[str], variables: dict[str, str]) -> float:
        """The wall time of one pytest run, in seconds."""
        folder = scratch / self.name
        command = [str(folder / "venv" / "bin" / "pytest"), "-q", "-p", "no:cacheprovider", *arguments]
        environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), **variables}
        started = time.perf_counter()
        result = subprocess.run(command, cwd=folder / "suite", env=environment, capture_output=True, check=False)
        if result.returncode != 0:
            sys.exit(f"{self.name} failed:\n{(result.stdout + result.stderr).decode()[-2000:]}")
        return time.perf_counter() - started


def compare_replays(tools: list[Tool], scratch: Path, rounds: int) -> None:
    stand_in = runpy.run_path(str(PLUGIN_TESTS / "provider.py"))
    with stand_in["serving"]() as provider:
        variables = {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": stand_in["KEY"]}
        for tool in tools:
            tool.timed(scratch, [tool.record], variables)
        provider.asked.clear()
        # In turns, so that a busy moment hits all of them.
        times = [[tool.timed(scratch, [tool.replay], variables) for tool in tools] for _ in range(rounds)]
        if provider.asked:
            sys.exit("a replay called the provider")
    for tool, own in zip(tools, zip(*times, strict=True), strict=True):
        print(f"{tool.name:17} replays 200 tests in {statistics.median(own):.2f} s ({min(own):.2f} to {max(own):.2f})")


def added_ms(dubtape: Tool, scratch: Path, count: int, rounds: int) -> float:
    """What `--dubtape` adds to each of `count` tests that do nothing."""
    tests = f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test_nothing(n): pass\n"
    (scratch / dubtape.name / "suite" / "test_nothing.py").write_text(tests)

    def seconds(*flags: str) -> float:
        return dubtape.timed(scratch, ["test_nothing.py", *flags], {})

    return statistics.median(seconds("--dubtape") - seconds("-p", "no:dubtape") for _ in range(rounds)) * 1000 / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path, help="dubtape's wheel, built with --release")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--count", type=int, default=2000, help="how many empty tests measure the plugin's cost")
    options = parser.parse_args()
    tools = [
        Tool("dubtape", [str(options.wheel)], "--dubtape-mode=auto", "--dubtape-mode=replay"),
        Tool(
            "pytest-recording",
            ["pytest-recording==0.15.0", "vcrpy==10.0.0"],
            "--record-mode=once",
            "--record-mode=none",
            MARK_ALL,
        ),
        Tool("cassetter", ["cassetter==0.17.0"], "--record-mode=once", "--record-mode=none", MARK_ALL),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for tool in tools:
            tool.install(Path(folder))
        compare_replays(tools, Path(folder), options.rounds)
        added = added_ms(tools[0], Path(folder), options.count, options.rounds)
    print(f"the plugin adds {added:.2f} ms a test (target: under {TARGET_MS:g})")
    return 0 if added < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
