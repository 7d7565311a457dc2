"""Uses Roost through the official mcp package, with the newest protocol and with the handshake of the older ones."""

import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def use(mode):
    http = httpx2.AsyncClient(headers={"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}, timeout=60)
    async with http, Client(streamable_http_client(os.environ["MCP_URL"], http_client=http), mode=mode) as client:

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            return result.structured_content

        assert [tool.name for tool in (await client.list_tools()).tools] == ["ask_agent", "list_agents", "search_knowledge"]
        assert (await call("list_agents", query="hr"))["agents"][0]["description"] == "Leave and benefits."
        first = await call("ask_agent", agent="hr", message="parental leave")
        assert first["answer"] == "You said: parental leave" and first["sources"][0]["filename"] == "leave.md", first
        second = await call("ask_agent", agent="hr", message="Go on.", session_id=first["session_id"])
        assert second["session_id"] == first["session_id"], second
        assert "sixteen weeks" in (await call("search_knowledge", agent="hr", query="leave"))["passages"][0]["text"]
        assert (await client.call_tool("ask_agent", {"agent": "locked", "message": "hi"})).is_error


for mode in ("auto", "legacy"):
    asyncio.run(use(mode))
print("passed")
