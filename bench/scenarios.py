#!/usr/bin/env python3
"""Times `dubtape test` on trivial scenarios against starting the same commands alone.

    python3 bench/scenarios.py target/release/dubtape

Both sides run `sh -c COMMAND` the same number at a time, and the baseline uses xargs, which adds next to nothing. The
timed runs replay: each reads its scenario file and compares its golden. Exits 1 if the ratio of medians is 2 or more.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 2.0


def timed(command: list[str], folder: Path, stdin: bytes = b"") -> float:
    """Runs a command with a small, fixed environment, and returns its wall time in seconds."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
    started = time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    seconds = time.perf_counter() - started
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{(result.stdout + result.stderr).decode()[-2000:]}")
    return seconds


def write_project(folder: Path, count: int, command: str) -> None:
    """Writes `count` scenarios that each run `command` and check its output."""
    (folder / "dubtape.toml").touch()
    (folder / "scenarios").mkdir()
    for number in range(count):
        scenario = f"run: {command}\nexpect:\n  stdout: {{ contains: [hello] }}\n"
        (folder / "scenarios" / f"case-{number}.yaml").write_text(scenario)


def main() -> int:
    """Alternates the two sides, so that a busy moment hits both."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dubtape", type=Path, help="the binary, built with --release")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--command", default="/bin/echo hello", help="it must print `hello`")
    options = parser.parse_args()

    test = [str(options.dubtape.resolve()), "test", f"--jobs={options.jobs}"]
    xargs = ["xargs", "-0", "-n1", f"-P{options.jobs}", "/bin/sh", "-c"]
    commands = f"{options.command}\0".encode() * options.count
    alone: list[float] = []
    tested: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_project(folder, options.count, options.command)
        timed(test, folder)
        for _ in range(options.rounds):
            alone.append(timed(xargs, folder, commands))
            tested.append(timed([*test, "--mode=replay"], folder))

    print(f"{options.count} times `{options.command}`, {options.jobs} at a time, median of {options.rounds}")
    for name, times in (("commands alone", alone), ("dubtape test", tested)):
        print(f"{name:15} {statistics.median(times):.3f} s  ({min(times):.3f} to {max(times):.3f})")
    ratio = statistics.median(tested) / statistics.median(alone)
    print(f"{'ratio':15} {ratio:.2f}  (target: under {TARGET_RATIO:g})")
    return 0 if ratio < TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
