/** Runs before each test file, and puts a scope around each of its tests and each suite's own hooks. */

import { aroundAll, inject, TestRunner, type RunnerTask, type RunnerTestFile, type RunnerTestSuite } from "vitest";

import { scopeName } from "../scope.js";
import { Worker } from "./worker.js";

const worker = await Worker.start(inject("dubtapeUrl"));
const titles = new Map<RunnerTask, string[]>();
const concurrent = new Set<RunnerTask>();

/** A scope waits for a provider's last answer however long that takes. */
const untimed = { [Symbol.for("VITEST_AROUND_TIMEOUT")]: 0 };

// eslint-disable-next-line no-empty-pattern -- vitest reads this pattern to learn which fixtures are used
aroundAll(async (runFile, {}, suite) => {
  const file = suite.file;
  titles.set(file, []);
  prepare(file);
  // Added directly, since `aroundEach` would set up a test's automatic fixtures before its scope is open.
  const aroundTest = (runTest: () => Promise<void>, { task }: { task: RunnerTask }) =>
    within(task, [], runTest, () => task.result?.state === "pass");
  TestRunner.getSuiteHooks(file).aroundEach.unshift(Object.assign(aroundTest, untimed));
  await aroundSuite(runFile, file);
}, 0);

function prepare(suite: RunnerTestSuite | RunnerTestFile): void {
  const seen = new Map<string, number>();
  for (const task of suite.tasks) {
    // Counted over all tests, selected or not, so that one keeps its name when it is run alone.
    const count = (seen.get(task.name) ?? 0) + 1;
    seen.set(task.name, count);
    titles.set(task, [...(titles.get(suite) ?? []), count > 1 ? `${task.name} #${String(count)}` : task.name]);
    if (task.concurrent || concurrent.has(suite)) concurrent.add(task);
    if (task.type === "suite") {
      TestRunner.getSuiteHooks(task).aroundAll.unshift(Object.assign(aroundSuite, untimed));
      prepare(task);
    }
  }
}

function aroundSuite(runSuite: () => Promise<void>, suite: Readonly<RunnerTestSuite>): Promise<void> {
  return within(suite, ["suite.hooks"], runSuite, () => suite.result?.state !== "fail");
}

function within(task: RunnerTask, suffix: string[], work: () => Promise<void>, succeeded: () => boolean) {
  const { name: path, projectName } = task.file;
  const name = scopeName(projectName ? `${projectName}/${path}` : path, [...(titles.get(task) ?? []), ...suffix]);
  return worker.within({ name, concurrent: concurrent.has(task) }, work, succeeded);
}
