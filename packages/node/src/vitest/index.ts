/** For test files. A test needs none of this to be recorded and replayed. */

import type { Scope } from "../scope.js";
import { Worker } from "./worker.js";

export type { Scope } from "../scope.js";
export type * from "../types.js";

/** The running test's scope. */
export function scope(): Scope {
  const { scope } = Worker.instance;
  if (!scope) throw new Error("dubtape's `scope()` is for use inside a test or a hook");
  return scope;
}

/**
 * Runs `work` in the scope `shared/<name>`. It is for set-up that whichever test comes first does for the others, such
 * as a fixture with `scope: "file"`.
 */
export function shared<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  return Worker.instance.within({ name: `shared/${name}`, shared: true }, work);
}
