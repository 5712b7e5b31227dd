// Node SDKs, used as their own guides use them. Prints one line for each: what it got, or its error.

import { createRequire } from "node:module";

// The packages are installed outside the repository, and only `require` follows NODE_PATH.
const require = createRequire(import.meta.url);

const description = "Get the weather in a city";
const schema = { type: "object", properties: { city: { type: "string", enum: ["Paris", "Oslo"] } }, required: ["city"] };
const model = "smollm2";

async function vercel(languageModel, prompt) {
  const { jsonSchema, stepCountIs, streamText, tool } = require("ai");
  const tools = { get_weather: tool({ description, inputSchema: jsonSchema(schema), execute: async () => "sunny" }) };
  const settings = { model: languageModel, prompt, tools, maxOutputTokens: 60, stopWhen: stepCountIs(2), onError() {} };
  let text = "";
  for await (const part of streamText(settings).fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "tool-call") text += `${JSON.stringify(part.input)} `;
    if (part.type === "text-delta") text += part.text;
  }
  return text;
}

const clients = {
  async openai_chat(prompt) {
    const client = new (require("openai").OpenAI)();
    const tools = [{ type: "function", function: { name: "get_weather", description, parameters: schema } }];
    const messages = [{ role: "user", content: prompt }];
    const turn = () => client.chat.completions.stream({ model, messages, tools, max_tokens: 60 }).finalMessage();
    const [call] = (await turn()).tool_calls;
    messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", tool_call_id: call.id, content: "sunny" });
    return `${call.function.arguments} ${(await turn()).content}`;
  },

  async anthropic_messages(prompt) {
    const client = new (require("@anthropic-ai/sdk").Anthropic)();
    const tools = [{ name: "get_weather", description, input_schema: schema }];
    const messages = [{ role: "user", content: prompt }];
    const turn = () => client.messages.stream({ model, messages, tools, max_tokens: 60 }).finalMessage();
    const { content } = await turn();
    const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: "sunny" };
    messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    return `${JSON.stringify(content.at(-1).input)} ${(await turn()).content[0].text}`;
  },

  vercel_openai: (prompt) => vercel(require("@ai-sdk/openai").openai.chat(model), prompt),

  vercel_anthropic: (prompt) => vercel(require("@ai-sdk/anthropic").anthropic(model), prompt),

  async gemini(prompt) {
    const client = new (require("@google/genai").GoogleGenAI)({});
    let text = "";
    for await (const chunk of await client.models.generateContentStream({ model: "gemini", contents: prompt })) {
      text += chunk.text ?? "";
    }
    return text;
  },

  async gemini_upload(prompt) {
    const client = new (require("@google/genai").GoogleGenAI)({});
    const config = { mimeType: "text/plain", displayName: prompt };
    return (await client.files.upload({ file: new Blob([prompt]), config })).name;
  },
};

const [question, ...names] = process.argv.slice(2);
for (const name of names) {
  try {
    console.log(name, "got", JSON.stringify(await clients[name](`${question} (Asked by ${name}.)`)));
  } catch (error) {
    console.log(name, "failed", JSON.stringify(String(error)));
  }
}
