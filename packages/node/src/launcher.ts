#!/usr/bin/env node
/** The `dubtape` command: runs the binary, passes signals on to it, and ends as it did. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { findBinary } from "./binary.js";

try {
  const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A terminal sends Ctrl-C to both of us, and a second one would mean "stop at once".
    const isTyped = signal === "SIGINT" && [0, 1, 2].some(isatty);
    process.on(signal, () => isTyped || child.kill(signal));
  }
  const [status, signal] = (await once(child, "exit")) as [number, null] | [null, NodeJS.Signals];
  process.exitCode = status ?? 128 + constants.signals[signal];
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 2;
}
