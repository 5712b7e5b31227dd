/** For `playwright.config.ts`: `export default withDubtape(defineConfig({ … }))`. */

import { fileURLToPath } from "node:url";

import type { PlaywrightTestConfig } from "@playwright/test";

import { ask, type Wired } from "../control.js";
import { connect } from "../proxy.js";
import type { Options } from "../types.js";
import { holder, LANE_VARIABLE, PROXY } from "./run.js";

/** Starts the proxy, and gives the config's `webServer` its environment. The browser's own is left alone. */
export async function withDubtape(config: PlaywrightTestConfig, options: Options = {}): Promise<PlaywrightTestConfig> {
  // One server cannot tell whose call it is making, so its tests take turns.
  const serial = { ...config, workers: 1 };
  // Each worker loads the config again.
  if (process.env.TEST_WORKER_INDEX) return serial;

  const given = [config.webServer ?? []].flat();
  const ownEnv = Object.fromEntries(given.flatMap((server) => Object.entries(server.env ?? {})));
  const proxy = holder[PROXY] ?? (await connect({ name: "playwright", folder: process.cwd(), env: ownEnv }, options));
  holder[PROXY] = proxy;
  const { url, token, env, unset } = await ask<Wired>(proxy.url, "lanes", {});
  process.env[LANE_VARIABLE] = JSON.stringify({ url, token });
  const wired = { ...Object.fromEntries(unset.map((name) => [name, ""])), ...env };
  // A server that is running already would call the real provider.
  const servers = given.map((server) => ({ ...server, env: { ...server.env, ...wired }, reuseExistingServer: false }));
  return {
    ...serial,
    // Only a lone server gives its port to `baseURL`.
    webServer: Array.isArray(config.webServer) ? servers : (servers[0] ?? []),
    globalTeardown: [fileURLToPath(new URL("teardown.js", import.meta.url)), config.globalTeardown ?? []].flat(),
  };
}
