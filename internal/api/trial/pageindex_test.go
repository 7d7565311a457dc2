package trial_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

var pageIndexConfig = object{"use_vector": true, "vector_config": object{"rag_mode": "pageindex"}}

func buildHandbook() file {
	buildFiller := func(word string) string { return strings.Repeat("This line is about "+word+" and nothing else.\n", 30) }
	return file{Name: "handbook.pdf", Content: string(extracttest.BuildOutlinedPDF(
		[]extract.Heading{
			{Title: "Leave", Level: 1, Page: 1}, {Title: "Holidays", Level: 2, Page: 1}, {Title: "Sickness", Level: 2, Page: 2},
			{Title: "Expenses", Level: 1, Page: 4},
		},
		"1 Leave\n1.1 Holidays\n"+buildFiller("beaches"),
		buildFiller("beaches")+"1.2 Sickness\nA fever needs a note from a doctor.\n",
		buildFiller("beds"),
		"2 Expenses\nA taxi to the beaches needs a receipt.\n",
	))}
}

func TestPageIndex(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, func(r llmtest.Request) llmtest.Reply {
		switch len(r.Messages) {
		case 1:
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "browse_document", Arguments: `{"file":"handbook.pdf","section":1}`}}}
		case 3:
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_document", Arguments: `{"file":"handbook.pdf","from_page":2,"to_page":2}`}}}
		}
		return llmtest.Reply{Text: "Done."}
	})
	id := s.CreateReadyDraft(pageIndexConfig, buildHandbook())
	expectEqual(t, len(model.Requests()), 0)

	var response struct{ Sources []search.Passage }
	s.Do("GET /api/v1/agents/search/"+id+"?q=beaches+fever", "").Expect(200).Decode(&response)
	var sections []string
	for _, p := range response.Sources {
		sections = append(sections, p.Locator)
	}
	expectEqual(t, len(sections), 3)
	expectContains(t, fmt.Sprint(sections), "Sickness (pages 2-3)", "Holidays (pages 1-2)", "Expenses (page 4)")

	answer := s.Ask(id, "I am ill")
	expectContains(t, getLastRequest(model).System, "[4] Expenses (page 4)")
	expectEqual(t, answer.ToolCalls[0].Output, "[1] Leave (pages 1-3)\n  [2] Holidays (pages 1-2)\n  [3] Sickness (pages 2-3)\n")
	expectContains(t, answer.ToolCalls[1].Output, "note from a doctor")
	s.Do("PUT "+draftsPath+id, "").Expect(200, `"rag_mode":"pageindex"`)
}

func TestPageIndexNeedsStructure(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	id := s.CreateDraft(pageIndexConfig, manualFile)
	expectContains(t, s.WaitForPhase(id, "error").Error, "manual.pdf", `"vector"`)
	s.Do("PATCH "+draftsPath+id, `{"vector_config":{"rag_mode":"vector"}}`).Expect(200)
	s.WaitForPhase(id, "ready")
	s.Do("PUT "+draftsPath+id, "").Expect(200)
	s.Do("PATCH "+botsPath+"/"+id, servertest.JSON(pageIndexConfig)).Expect(400, "manual.pdf")

	mixed := s.WaitForPhase(s.CreateDraft(pageIndexConfig, manualFile, buildHandbook()), "ready").Documents
	expectEqual(t, [2]string{mixed[0].State, mixed[1].State}, [2]string{"ready", "failed"})
}

func TestSummaryRequestIncludesFullDocument(t *testing.T) {
	t.Parallel()
	pages := make([]string, 40)
	for i := range pages {
		pages[i] = fmt.Sprintf("Fact%d stands here.", i+1)
	}
	facts := file{Name: "facts.pdf", Content: string(extracttest.BuildPDF(pages...))}
	longFile := file{Name: "long.txt", Content: strings.Repeat("A long line of a long text.\n", 8000)}
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(object{"use_vector": true, "max_context_turns": 0}, facts, file{Name: "facts.md", Content: "Another file."}, longFile, notesFile)
	for question, expected := range map[string]bool{
		"Summarise this": true, "Can you give me a short summary of facts.pdf?": true, "What is this document about?": true,
		"TL;DR": true, "Bitte fasse das Dokument zusammen.": true, "请总结一下这个文档": true,
		"Summarise the shed code": false, "Summarize notes": false, "Summarise facts.md": false,
		"What is VAT about?": false, "Tell me about Fact3": false,
	} {
		s.Ask(id, question)
		if actual := strings.Count(getLastRequest(model).LastMessage().Text, "stands here") == len(pages); actual != expected {
			t.Errorf("%q: prompt contains all of facts.pdf: %v", question, actual)
		}
	}
	s.Ask(id, "Summarise long.txt")
	expectContains(t, getLastRequest(model).LastMessage().Text, `<passage file="long.txt" page="1" section="notes up to page`, "notes on the whole text")

	extractiveServer := servertest.Start(t)
	expectContains(t, extractiveServer.Ask(extractiveServer.CreateReadyDraft(searchableConfig, facts), "Summarise this").Output, "Fact1 ", "Fact40 ")
}
