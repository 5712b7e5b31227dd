/** Wraps the global `fetch`, which every provider's SDK calls. They keep it when they are made, so this comes first. */

import { ask } from "../control.js";

export function routeFetch(lane: string, concurrentToken: () => string | undefined): void {
  const plainFetch = globalThis.fetch;
  const recorded = new Map<string, Promise<{ recorded: boolean }>>();

  /** `HTTPS_PROXY` would not do: before Node 22.21 and in worker threads, `fetch` ignores it or distrusts its CA. */
  async function routeOf({ protocol, host, pathname, search }: URL): Promise<string | undefined> {
    if (protocol !== "https:") return undefined;
    const answer = recorded.get(host) ?? ask(lane, `hosts/${host}`);
    recorded.set(host, answer);
    return (await answer).recorded ? `${lane}/${host}${pathname}${search}` : undefined;
  }

  globalThis.fetch = async (input, init) => {
    const token = concurrentToken();
    const request = input instanceof Request ? input : undefined;
    const url = request?.url ?? (input as string | URL).toString();
    const route = url.startsWith(`${lane}/`) ? url : URL.canParse(url) && (await routeOf(new URL(url)));
    if (!route) return plainFetch(input, init);
    const headers = new Headers(init?.headers ?? request?.headers);
    if (token && !headers.has("dubtape-scope")) headers.set("dubtape-scope", token);
    return plainFetch(request ? new Request(route, request) : route, { ...init, headers });
  };
}
