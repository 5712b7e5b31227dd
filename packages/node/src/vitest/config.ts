/** For `vitest.config.ts`: `plugins: [dubtape()]`. */

import { fileURLToPath } from "node:url";

import type { Plugin } from "vitest/config";

import type { Options } from "../types.js";

declare module "vitest" {
  interface ProvidedContext {
    dubtapeOptions: Options;
    dubtapeUrl: string;
  }
}

export function dubtape(options: Options = {}): Plugin {
  const beside = (file: string) => fileURLToPath(new URL(file, import.meta.url));
  return {
    name: "dubtape",
    // Ours come first, since the project's own set-up may make a client.
    config(config) {
      const test = (config.test ??= {});
      test.globalSetup = [beside("global-setup.js"), test.globalSetup ?? []].flat();
      test.setupFiles = [beside("setup.js"), test.setupFiles ?? []].flat();
      test.provide = { ...test.provide, dubtapeOptions: options };
    },
  };
}
