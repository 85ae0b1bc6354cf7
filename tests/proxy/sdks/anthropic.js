// anthropic.js TASK: does one task with Anthropic's SDK, and prints its result as JSON.
import Anthropic from "@anthropic-ai/sdk";

import { run, untilRefused } from "./run.js";

const client = new Anthropic({ apiKey: "sallyport-placeholder" });
// A cut emoji and a NUL, as in the output of an agent's tools.
const messages = [{ role: "user", content: "See https://example.com/ \ud83d \0" }];
const ask = { model: "claude-test", max_tokens: 400, messages };

await run({
  whole: async () => (await client.messages.create(ask)).content[0].text,
  streamed: () => client.messages.stream(ask).finalText(),
  async tools() {
    const tools = [{ name: "fetch", input_schema: { type: "object", properties: { url: {} } } }];
    const first = await client.beta.messages.create({ ...ask, tools });
    const source = { type: "base64", media_type: "image/png", data: "AAAA".repeat(500_000) };
    const result = {
      type: "tool_result",
      tool_use_id: first.content[0].id,
      content: [{ type: "image", source }],
    };
    const more = [
      { role: "assistant", content: first.content },
      { role: "user", content: [result] },
    ];
    return client.beta.messages.stream({ ...ask, tools, messages: [...messages, ...more] }).finalText();
  },
  async free() {
    const counted = await client.messages.countTokens({ model: ask.model, messages });
    return [counted.input_tokens, (await client.models.list()).data[0].id];
  },
  search: () =>
    client.messages.create({ ...ask, tools: [{ type: "web_search_20250305", name: "web_search" }] }),
  exhaust: () => untilRefused(() => client.messages.stream(ask).finalText()),
});
