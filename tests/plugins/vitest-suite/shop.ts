/** The code under test, whose client is made at import. */

import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 });

const request = (content: string) => ({ model: "smollm2", max_tokens: 8, messages: [{ role: "user" as const, content }] });

export async function ask(question: string): Promise<string> {
  return (await client.chat.completions.create(request(question))).choices[0]?.message.content ?? "";
}

export async function stream(question: string): Promise<string> {
  let text = "";
  for await (const chunk of await client.chat.completions.create({ ...request(question), stream: true })) {
    text += chunk.choices[0]?.delta.content ?? "";
  }
  return text;
}

/** It quotes the answer to a request that every test makes, so it misses if it got another test's. */
export async function serve(task: string, by = ask): Promise<string> {
  return by(`After "${await ask("Greet the customer.")}", ${task}.`);
}

export const orders = (count: number) => Array.from({ length: count }, (_, order) => order);
