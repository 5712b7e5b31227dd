/** Where the binary is. Each platform's is a package of its own, of which npm installs the one that fits. */

import { createRequire } from "node:module";
import { resolve } from "node:path";

export function findBinary(): string {
  if (process.env.DUBTAPE_BIN) return resolve(process.env.DUBTAPE_BIN);
  const name = `dubtape-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/dubtape${process.platform === "win32" ? ".exe" : ""}`);
  } catch (cause) {
    const message = `${name}, which holds dubtape's binary, is not installed; install it, or name a binary in DUBTAPE_BIN`;
    throw new Error(message, { cause });
  }
}
