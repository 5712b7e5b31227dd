import { ask, type Wired } from "./control.js";
import type { Call, Fault, Turn } from "./types.js";

/** One test's calls. */
export interface Scope {
  /** Its path under `cassettes/` and `goldens/`. */
  readonly name: string;
  /** Stands for `$DUBTAPE_URL`, and leads to this scope only. */
  readonly url: string;
  /** A value for the `Dubtape-Scope` header. */
  readonly token: string;
  /** The variables to add to a subprocess's, where tests run concurrently. */
  readonly env: Record<string, string>;
  /** The calls so far, in the order of their answers. */
  calls(): Promise<Call[]>;
  /** Answers the next calls with written turns, in place of a provider. A string is short for `{ text }`. */
  script(...turns: (string | Turn)[]): Promise<void>;
  /** Makes calls go wrong, as in `fault({ call: 1, status: 429 })`. */
  fault(fault: Fault): Promise<void>;
}

export interface OpenScope extends Scope {
  /** Throws the scope's findings, such as a miss or a changed golden. */
  close(succeeded: boolean): Promise<void>;
}

export interface Opening {
  name: string;
  lane?: string | undefined;
  shared?: boolean;
}

export async function open(proxy: string, opening: Opening): Promise<OpenScope> {
  const { name, url, token, env = {} } = await ask<Partial<Wired> & Omit<Scope, "env">>(proxy, "scopes", opening);
  const path = `scopes/${token}`;
  const lentKeys: string[] = [];
  return {
    name,
    url,
    token,
    env,
    calls: async () => (await ask<{ calls: Call[] }>(proxy, `${path}/calls`)).calls,
    async script(...turns) {
      const script = turns.map((turn) => (typeof turn === "string" ? { text: turn } : turn));
      const { keys } = await ask<{ keys: Record<string, string> }>(proxy, `${path}/script`, { script });
      for (const [variable, key] of Object.entries(keys).filter(([variable]) => !process.env[variable])) {
        process.env[variable] = key;
        // A test that runs alongside may be about to use it too.
        if (opening.lane) lentKeys.push(variable);
      }
    },
    fault: (fault) => ask(proxy, `${path}/script`, { faults: [fault] }).then(() => undefined),
    async close(succeeded) {
      for (const variable of lentKeys) Reflect.deleteProperty(process.env, variable);
      const verdict = await ask<{ status: number; summary: string }>(proxy, `${path}/close`, { succeeded });
      if (verdict.status !== 0) throw new Finding(verdict.summary.trimEnd());
    },
  };
}

/** It has no stack, which would only point into this package. */
class Finding extends Error {
  override name = "Dubtape";
  override stack = `${this.name}: ${this.message}`;
}

/** Cassettes are filed under this name, so it must never change. */
export function scopeName(file: string, titles: string[]): string {
  const path = file.replaceAll("\\", "/").replace(/\.[cm]?[jt]sx?$/, "");
  return [path, ...titles.map((title) => title.replaceAll("/", "%2F"))].join("/");
}
