/** The control API. It goes by `node:http`, since tests replace `fetch`. */

import { Agent, request, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";

const agent = new Agent({ keepAlive: true });

export interface Wired {
  token: string;
  url: string;
  env: Record<string, string>;
  unset: string[];
}

/** A POST of `body` to the proxy at `url`, or a GET if there is none. */
export async function ask<Answer>(url: string, path: string, body?: object): Promise<Answer> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(`${url}/_dubtape/${path}`, { agent, method: body ? "POST" : "GET" }, resolve)
      .on("error", (cause) => {
        reject(new Error(`cannot reach dubtape: ${cause.message}`, { cause }));
      })
      .end(body && JSON.stringify(body));
  });
  const answer = await json(response);
  if (response.statusCode !== 200) throw new Error((answer as { error: Error }).error.message);
  return answer as Answer;
}

export function wire({ env, unset }: Wired): void {
  for (const name of unset) Reflect.deleteProperty(process.env, name);
  Object.assign(process.env, env);
}
