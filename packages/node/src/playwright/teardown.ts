/** Ends the proxy, and fails the run on any finding. */

import { ask } from "../control.js";
import { holder, PROXY } from "./run.js";

export default async function teardown(): Promise<void> {
  const proxy = holder[PROXY];
  Reflect.deleteProperty(holder, PROXY);
  if (!proxy) return;
  // Playwright tells a tear-down neither how the tests went nor whether all of them ran.
  const { unsuccessful } = await ask<{ unsuccessful: number }>(proxy.url, "status");
  if (!(await proxy.finish({ succeeded: unsuccessful === 0, whole: false }))) {
    throw new Error("dubtape has findings; see its summary above");
  }
}
