/** Playwright's `test`, with the web server's calls in a scope per test. */

import { dirname, relative } from "node:path";

import { test as base, type TestInfo } from "@playwright/test";

import { open, scopeName, type Scope } from "../scope.js";
import { LANE_VARIABLE, type Lane } from "./run.js";

export { expect } from "@playwright/test";
export type { Scope } from "../scope.js";
export type * from "../types.js";

export const test = base.extend<{ dubtape: Scope }>({
  dubtape: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads this pattern to learn which fixtures are used
    async ({}, use, info) => {
      const lane = process.env[LANE_VARIABLE];
      if (!lane) throw new Error("dubtape is not set up; wrap Playwright's config in `withDubtape(…)`");
      if (info.config.workers > 1) throw new Error("dubtape needs one worker, since all tests share the web server");
      const { url, token } = JSON.parse(lane) as Lane;
      const scope = await open(url, { name: nameOf(info), lane: token });
      await use(scope);
      await scope.close(info.status === "passed");
    },
    { auto: true, timeout: 0 },
  ],
});

function nameOf({ config, file, project, titlePath }: TestInfo): string {
  const path = relative(config.configFile ? dirname(config.configFile) : config.rootDir, file);
  return scopeName(project.name ? `${project.name}/${path}` : path, titlePath.slice(1));
}
