// A chat page, and a server that streams the model's answer to it.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 });

const PAGE = `<!doctype html>
<title>Chat</title>
<form><input aria-label="Message"><button>Send</button></form>
<ol></ol>
<script type="module">
  const [form, input, log] = ["form", "input", "ol"].map((name) => document.querySelector(name));
  const history = [];
  form.onsubmit = async (event) => {
    event.preventDefault();
    history.push({ role: "user", content: input.value });
    const item = log.appendChild(document.createElement("li"));
    const answer = await fetch("/chat", { method: "POST", body: JSON.stringify(history) });
    for await (const piece of answer.body.pipeThrough(new TextDecoderStream())) item.textContent += piece;
    history.push({ role: "assistant", content: item.textContent });
    item.className = "done";
  };
</script>`;

createServer(async (request, response) => {
  if (request.url !== "/chat") return response.setHeader("content-type", "text/html").end(PAGE);
  const messages = JSON.parse(await text(request));
  try {
    const chunks = await client.chat.completions.create({ model: "smollm2", max_tokens: 8, messages, stream: true });
    for await (const chunk of chunks) response.write(chunk.choices[0]?.delta.content ?? "");
    response.end();
  } catch {
    response.end("Sorry, try again.");
  }
}).listen(Number(process.env.PORT), "127.0.0.1");
