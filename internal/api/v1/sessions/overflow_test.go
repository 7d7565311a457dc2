package sessions_test

import (
	"regexp"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

// The mock model rejects a tool call without a result, so every answer also verifies that calls and results stay paired.
func TestOlderToolResultsAreTruncatedOnContextOverflow(t *testing.T) {
	t.Parallel()
	const readCount = 6
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		lastUserIndex := len(r.Messages) - 1
		for r.Messages[lastUserIndex].Role != llm.RoleUser {
			lastUserIndex--
		}
		switch {
		case len(r.Raw) > 60_000:
			return llmtest.Reply{Status: 400, Text: "This model's maximum context length is 15000 tokens."}
		case len(r.Tools) > 0 && len(r.Messages)-lastUserIndex < 2*readCount:
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_file", Arguments: `{"path":"long.txt"}`}}}
		}
		return llmtest.Reply{Text: "done"}
	})
	f := fixture{Server: servertest.Start(t, servertest.WithModel(model)), t: t, model: model}
	f.NewWorkspace("acme")
	f.writeOnDisk("long.txt", strings.Repeat(strings.Repeat("word ", 40)+"\n", 100))

	for range 2 { // without history, then with history
		e := postAndWait(f.Client, workspacePath+"/agents/root/sessions/default/messages", object{"prompt": "Read it again and again."})
		if e.Terminal.Event.Result != "done" {
			t.Fatalf("the turn ended with %+v", e.Terminal.Event)
		}
		f.assertContains(string(f.getLastModelRequest().Raw), "[Cut: ", true)
		f.assertContains(f.getLastModelRequest().LastMessage().Results[0].Output, "[Cut: ", false)
		f.Do("GET "+sessionsPath+"/"+e.SessionID+"/history", "").Expect(200).ExpectAbsent("[Cut: ")
	}
}

func TestLongAttachmentFitsASmallContext(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "Found: " + strings.Join(regexp.MustCompile(`START|END|read on`).FindAllString(r.LastMessage().Text, -1), ", ")}
	})
	f := fixture{Server: servertest.Start(t, servertest.WithModel(model)), t: t, model: model}
	f.NewWorkspace("acme")
	model.SetContextSize(4096)
	for _, test := range [][2]string{{"Who signed it?", "Found: read on, START"}, {"Summarise this", "Found: START, END"}} {
		form := "--b\r\nContent-Disposition: form-data; name=message\r\n\r\n" + servertest.JSON(object{"prompt": test[0]}) + "\r\n" +
			"--b\r\nContent-Disposition: form-data; name=\"files[]\"; filename=a.txt\r\n\r\n" +
			"START\n" + strings.Repeat("本协议适用于所有员工。\n", 2000) + "END\r\n--b--\r\n"
		var e turnResult
		f.WithHeader("Content-Type", "multipart/form-data; boundary=b").Do("POST "+sessionsPath+"/wait", form).Expect(200).Decode(&e)
		f.assertEqual(e.Terminal.Event.Result, test[1])
	}
	f.assertEqual(model.CountOverflows(), 1)
}
