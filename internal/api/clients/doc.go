// Package clients contains only tests of the OpenAI and MCP APIs, which have the same guarantees and share one fixture.
package clients
