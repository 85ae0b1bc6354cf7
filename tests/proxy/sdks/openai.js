// openai.js TASK: does one task with OpenAI's SDK, and prints its result as JSON.
import OpenAI from "openai";
import { ResponsesWS } from "openai/resources/responses/ws";

import { run, untilRefused } from "./run.js";

const client = new OpenAI({ apiKey: "sallyport-placeholder" });
const model = "gpt-test";
const messages = [{ role: "user", content: "See https://example.com/ \ud83d \0" }];
const chat = { model, messages };
const ask = { model, input: messages, max_output_tokens: 400 };
const search = { ...ask, tools: [{ type: "web_search" }] };

async function streamed(request) {
  let text = "";
  for await (const chunk of await client.chat.completions.create({ ...request, stream: true })) {
    text += chunk.choices[0]?.delta.content ?? "";
  }
  return text;
}

// Gives `task` a function that makes one call on a WebSocket.
async function overWebSocket(task) {
  const socket = new ResponsesWS(client);
  const call = (request) =>
    new Promise((resolve, reject) => {
      socket.once("response.completed", (event) => resolve(event.response));
      socket.once("error", (error) => reject(Object.assign(error, { status: error.error?.status })));
      socket.send({ type: "response.create", ...request });
    });
  try {
    return await task(call);
  } finally {
    socket.close();
  }
}

await run({
  whole: async () => (await client.chat.completions.create(chat)).choices[0].message.content,
  streamed: () => streamed(chat),
  tools() {
    const tool = { name: "fetch", description: "", parameters: {}, function: () => "https://a/" };
    const tools = [{ type: "function", function: tool }];
    return client.chat.completions.runTools({ ...chat, tools }).finalContent();
  },
  async responses() {
    const first = await client.responses.create(ask);
    const stream = client.responses.stream({ ...ask, previous_response_id: first.id });
    return (await stream.finalResponse()).output[0].content[0].text;
  },
  websocket: () =>
    overWebSocket(async (call) => {
      const first = await call(ask);
      return (await call({ ...ask, previous_response_id: first.id })).output[0].content[0].text;
    }),
  async free() {
    const counted = await client.responses.inputTokens.count({ model, input: messages });
    return [counted.input_tokens, (await client.models.list()).data[0].id];
  },
  search: () => client.responses.create(search),
  websocket_search: () => overWebSocket((call) => call(search)),
  exhaust: () => untilRefused(() => streamed({ ...chat, max_completion_tokens: 400 })),
  websocket_exhaust: () => overWebSocket((call) => untilRefused(() => call(ask))),
});
