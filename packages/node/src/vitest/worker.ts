/**
 * Which scope a worker's calls go to. Tests that run one at a time take turns on the worker's lane, which reaches every
 * client and subprocess. A concurrent test is known by its async context, which reaches `fetch`.
 */

import { AsyncLocalStorage } from "node:async_hooks";

import { ask, wire, type Wired } from "../control.js";
import { open, type OpenScope, type Opening, type Scope } from "../scope.js";
import { routeFetch } from "./fetch.js";

export class Worker {
  readonly #concurrent = new AsyncLocalStorage<OpenScope>();
  readonly #open = new Set<OpenScope>();
  readonly #onLane: OpenScope[] = [];

  private constructor(
    private readonly url: string,
    private readonly lane: Wired,
  ) {}

  /** vitest may load this module more than once in a worker, so the one instance is a global. */
  static async start(url: string): Promise<Worker> {
    if (!holder[INSTANCE]) {
      const worker = (holder[INSTANCE] = new Worker(url, await ask<Wired>(url, "lanes", {})));
      routeFetch(worker.lane.url, () => worker.#concurrentScope()?.token);
    }
    wire(holder[INSTANCE].lane);
    return holder[INSTANCE];
  }

  static get instance(): Worker {
    if (!holder[INSTANCE]) throw new Error("dubtape is not set up; add `plugins: [dubtape()]` to vitest's config");
    return holder[INSTANCE];
  }

  get scope(): Scope | undefined {
    return this.#concurrentScope() ?? this.#onLane.at(-1);
  }

  /** Runs `work` in a new scope. `succeeded` is for work that keeps its failures to itself. */
  async within<Result>(
    opening: Opening & { concurrent?: boolean | undefined },
    work: () => Promise<Result>,
    succeeded = () => true,
  ): Promise<Result> {
    const { concurrent, ...asked } = opening;
    const lane = concurrent || this.#concurrentScope() ? undefined : this.lane.token;
    const scope = await open(this.url, { ...asked, lane });
    this.#open.add(scope);
    if (lane) this.#onLane.push(scope);
    let returned = false;
    try {
      const result = await (lane ? work() : this.#concurrent.run(scope, work));
      returned = true;
      return result;
    } finally {
      this.#open.delete(scope);
      if (lane) this.#onLane.splice(this.#onLane.indexOf(scope), 1);
      await scope.close(returned && succeeded());
    }
  }

  /** A server or a timer keeps the context of the test that made it, also after that test. */
  #concurrentScope(): OpenScope | undefined {
    const scope = this.#concurrent.getStore();
    return scope && this.#open.has(scope) ? scope : undefined;
  }
}

const INSTANCE = Symbol.for("dubtape.worker");
const holder = globalThis as { [INSTANCE]?: Worker };
