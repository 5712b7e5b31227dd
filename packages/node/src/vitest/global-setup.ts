/** Starts the proxy before vitest's workers, and ends it after them. */

import type { TestProject, Vitest } from "vitest/node";

import { ask, wire, type Wired } from "../control.js";
import { connect } from "../proxy.js";

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { vitest } = project;
  const runner = { name: "vitest", folder: vitest.config.root, env: project.config.env };
  const proxy = await connect(runner, project.getProvidedContext().dubtapeOptions);
  // Node reads the variables for its proxy and its trusted CAs once, when a worker starts.
  wire(await ask<Wired>(proxy.url, "lanes", {}));
  project.provide("dubtapeUrl", proxy.url);
  const files = (await vitest.globTestSpecifications()).length;

  return async () => {
    const finished = vitest.state.getTestModules().every((module) => !["queued", "pending"].includes(module.state()));
    const isClean = await proxy.finish({ finished, whole: !process.exitCode && isWhole(vitest, files) });
    // In watch mode the findings are those of every run so far, which may have been put right since.
    if (!isClean && !vitest.config.watch) process.exitCode = 1;
  };
}

/** Whether every test ran and passed. A filter by name or `.only` shows as skipped tests. */
function isWhole({ config, state }: Vitest, files: number): boolean {
  const modules = state.getTestModules();
  const tests = modules.flatMap((module) => [...module.children.allTests()]);
  const isNarrowed = process.argv.some((argument) => /^(--project|--dir|--exclude|--root|-r)\b/.test(argument));
  const hasRun = tests.every((test) => test.result().state === "passed" || test.options.mode === "todo");
  return !config.watch && !isNarrowed && modules.length === files && hasRun;
}
