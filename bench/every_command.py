#!/usr/bin/env python3
"""Times dubtape's commands on small and large inputs (Linux). It needs no peer and no network.

cargo build --release
bench/every_command.py [MEASURE ...]
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

from wide import commands, serving
from wide.project import Project

MEASURES = {
    "start": commands.start,
    "routes": serving.routes,
    "misses": serving.recording_and_misses,
    "growth": serving.growth,
    "streams": serving.paced_streams,
    "upkeep": commands.upkeep,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    wanted = parser.parse_args().measures or list(MEASURES)
    if unknown := set(wanted) - set(MEASURES):
        parser.error(f"unknown measure: {', '.join(sorted(unknown))}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print("| Measure | Result |\n|---|---|")
    for name in wanted:
        with tempfile.TemporaryDirectory() as folder:
            for measure, result in MEASURES[name](Project(Path(folder))):
                print(f"| {measure} | {result} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
