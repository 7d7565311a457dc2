// Uses Roost through the official openai package, which reads OPENAI_BASE_URL and OPENAI_API_KEY.
const assert = require("node:assert/strict");
const { OpenAI } = require("openai");

async function main() {
  const client = new OpenAI();
  assert.equal((await client.models.list()).data[0].id, "acme/hr");

  const [model, messages] = ["acme/hr", [{ role: "user", content: "leave for a parent" }]];
  const first = await client.chat.completions.create({ model, messages });
  assert.equal(first.choices[0].message.content, "You said: leave for a parent");
  assert.equal(first.roost.citations[0].filename, "leave.md");

  messages.push(first.choices[0].message, { role: "user", content: [{ type: "text", text: "Go on." }] });
  const stream = client.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
  const second = await stream.finalChatCompletion();
  assert.equal(second.choices[0].message.content, "You said: Go on.");
  assert.equal(second.usage.total_tokens, 35);
  assert.equal(second.roost.session_id, first.roost.session_id);

  const schema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const weather = { name: "weather", parameters: schema, parse: JSON.parse, function: ({ city }) => `Snow in ${city}.` };
  for (const isStreamed of [false, true]) {
    const runner = client.chat.completions.runTools({
      model,
      stream: isStreamed,
      messages: [{ role: "user", content: 'call weather {"city":"Oslo"}' }],
      tools: [{ type: "function", function: weather }],
    });
    assert.equal(await runner.finalContent(), "Result: Snow in Oslo.");
    assert.equal(new Set(runner.allChatCompletions().map((reply) => reply.roost.session_id)).size, 1);
  }

  const parsed = await client.chat.completions.parse({
    model,
    messages: [{ role: "user", content: 'say {"city": "Bergen"}' }],
    response_format: { type: "json_schema", json_schema: { name: "weather", schema } },
  });
  assert.deepEqual(parsed.choices[0].message.parsed, { city: "Bergen" });

  await assert.rejects(client.chat.completions.create({ model, messages, logprobs: true }), { status: 400, param: "logprobs" });
  const broken = client.chat.completions.stream({ model, messages: [{ role: "user", content: "break" }] });
  await assert.rejects(broken.finalChatCompletion(), { code: "upstream_failed" });
  console.log("passed");
}

main();
