package sessions_test

import (
	"strings"
	"testing"
)

func TestLargeCuratedMemoryIsQuotedWhenToolsAreDisabled(t *testing.T) {
	f := newFixture(t)
	f.writeOnDisk("sales/.agents/memories/shop.md", strings.Repeat("Nothing of note here.\n\n", 1000)+"The shed code is 4417.")
	question := object{"prompt": "What is the shed code?", "cwd": "sales"}
	postAndWait(f.Client, sessionsPath, question)
	f.assertContains(string(f.getLastModelRequest().Raw), "4417", false)

	f.writeOnDisk("sales/agent.json", `{"operationMode":"conversational"}`)
	postAndWait(f.Client, sessionsPath, question)
	f.assertContains(f.getLastModelRequest().LastMessage().Text, "4417", true)
	f.assertContains(f.getLastModelRequest().System, "search_curated_memories", false)
	f.assertContains(f.getLastModelRequest().System, "read_memory", false)
}
