/** What the config hands on: the lane to Playwright's workers, and the proxy to its global tear-down. */

import type { Proxy } from "../proxy.js";

export interface Lane {
  url: string;
  token: string;
}

export const LANE_VARIABLE = "DUBTAPE_PLAYWRIGHT";

export const PROXY = Symbol.for("dubtape.proxy");
export const holder = globalThis as { [PROXY]?: Proxy };
