"""Uses Roost through the official openai package, which reads OPENAI_BASE_URL and OPENAI_API_KEY."""

import os

import openai
import pydantic

client = openai.OpenAI()
assert [model.id for model in client.models.list()] == ["acme/hr", "acme/locked", "acme/root"]
assert client.models.retrieve("acme/hr").owned_by == "acme"

messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "parental leave"}]
first = client.chat.completions.create(model="acme/hr", messages=messages, temperature=0)
assert first.choices[0].message.content == "You said: parental leave", first
assert first.usage.total_tokens == 35 and first.roost["citations"][0]["filename"] == "leave.md", first

parts = [{"type": "image_url", "image_url": {"url": os.environ["PICTURE"]}}, {"type": "text", "text": "And this?"}]
messages += [first.choices[0].message.model_dump(), {"role": "user", "content": parts}]
with client.chat.completions.stream(model="acme/hr", messages=messages, stream_options={"include_usage": True}) as stream:
    chunks = [event.chunk for event in stream if event.type == "chunk"]
    second = stream.get_final_completion()
assert second.choices[0].message.content == "You said: And this?" and second.usage.total_tokens == 35, second
assert chunks[-2].roost["session_id"] == first.roost["session_id"], chunks


class Weather(pydantic.BaseModel):
    city: str


tools = [openai.pydantic_function_tool(Weather, name="weather")]
messages = [{"role": "user", "content": 'call weather {"city":"Oslo"}'}]
with client.chat.completions.stream(model="acme/hr", messages=messages, tools=tools) as stream:
    choice = stream.get_final_completion().choices[0]
[call] = choice.message.tool_calls
assert choice.finish_reason == "tool_calls" and call.function.parsed_arguments == Weather(city="Oslo"), choice
messages += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Snow."}]
choice = client.chat.completions.create(model="acme/hr", messages=messages, tools=tools).choices[0]
assert choice.finish_reason == "stop" and choice.message.content == "Result: Snow.", choice

messages = [{"role": "user", "content": 'say {"city": "Bergen"}'}]
parsed = client.chat.completions.parse(model="acme/hr", messages=messages, response_format=Weather)
assert parsed.choices[0].message.parsed == Weather(city="Bergen"), parsed


def refusal(kind, client=client, model="acme/hr", say="hi", **fields):
    try:
        list(client.chat.completions.create(model=model, messages=[{"role": "user", "content": say}], stream=True, **fields))
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


assert refusal(openai.BadRequestError, n=2).param == "n"
assert refusal(openai.NotFoundError, model="gpt-4o").code == "model_not_found"
assert refusal(openai.ConflictError, model="acme/locked").code == "onboarding_required"
assert refusal(openai.AuthenticationError, client.with_options(api_key="wrong")).code == "invalid_api_key"
assert refusal(openai.APIError, say="break").code == "upstream_failed"
print("passed")
