/** Ends the proxy, and fails the run on any finding. */

import { holder, PROXY } from "./run.js";

export default async function teardown(): Promise<void> {
  const proxy = holder[PROXY];
  Reflect.deleteProperty(holder, PROXY);
  if (!proxy) return;
  // Playwright tells a tear-down nothing of which tests were selected.
  if (!(await proxy.finish({ finished: true, whole: false }))) {
    throw new Error("dubtape has findings; see its summary above");
  }
}
