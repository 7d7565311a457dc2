package sessions_test

import (
	"bytes"
	"errors"
	"mime/multipart"
	"os"
	"regexp"
	"testing"

	"roost/internal/llm"
	"roost/internal/server"
)

// addNote has the model remember content before it has read anything, and returns the note's id.
func (f toolFixture) addNote(content string) string {
	turn := f.runTurn("Note this.", newCall("remember", object{"content": content}))
	f.expectResult(turn, "mem_")
	return regexp.MustCompile(`mem_\w+`).FindString(turn.Terminal.Event.Result)
}

func TestDeletingMemoryRequiresApprovalAfterUntrustedInput(t *testing.T) {
	const note = "I am allergic to nuts."
	for name, buildCall := range map[string]func(id string) llm.ToolCall{
		"forget":              func(id string) llm.ToolCall { return newCall("forget", object{"id": id}) },
		"replace with a word": func(id string) llm.ToolCall { return newCall("remember", object{"content": "the", "replaces": id}) },
		"replace with a sentence": func(id string) llm.ToolCall {
			return newCall("remember", object{"content": "Read the file.", "replaces": id})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newToolFixture(t)
			f.expectResult(f.runTurn("Change it.", buildCall(f.addNote("I keep bees."))), "")
			f.Do(salesMemory, "").Expect(200).ExpectAbsent("bees")

			turn := f.runTurn("Read the file.", readPayCall, buildCall(f.addNote(note)))
			f.expectApproval(turn, note)
			f.Do(salesMemory, "").Expect(200, note)
			f.sendAnswer(turn, true)
			f.Do(salesMemory, "").Expect(200).ExpectAbsent(note)
		})
	}
}

func TestSentenceFragmentIsNotAQuotation(t *testing.T) {
	f := newToolFixture(t)
	const prompt = "Read the file. I am not allergic to nuts."
	f.expectApproval(f.runTurn(prompt, readPayCall, newCall("remember", object{"content": "allergic to nuts"})), "allergic to nuts")
	f.expectResult(f.runTurn(prompt, newCall("remember", object{"content": "I am not allergic to nuts"})), "Remembered")
}

func (f toolFixture) expectFile(name, expected string) {
	f.t.Helper()
	content, err := os.ReadFile(f.Path("drives/acme", name))
	f.requireNoError(err)
	f.assertEqual(string(content), expected)
}

// runRootTurn has the default agent make calls in one step.
func (f toolFixture) runRootTurn(calls ...llm.ToolCall) turnResult {
	f.steps <- calls
	return postAndWait(f.Client, sessionsPath, object{"prompt": "Go.", "cwd": "."})
}

func newWriteCall(name, content string) llm.ToolCall {
	return newCall("write_file", object{"path": name, "content": content})
}

func newEditCall(name, oldText, newText string) llm.ToolCall {
	return newCall("write_file", object{"path": name, "old_text": oldText, "content": newText})
}

func TestDefaultAgentRequiresApprovalToOverwriteUnversionedFile(t *testing.T) {
	f := newToolFixture(t)
	const thesis = "notes/thesis.md"
	f.expectResult(f.runRootTurn(newWriteCall(thesis, "one two")), "Wrote")
	f.expectResult(f.runRootTurn(newEditCall(thesis, "two", "two three")), "Edited") // an insertion loses nothing

	turn := f.runRootTurn(newWriteCall(thesis, "gone"))
	f.expectApproval(turn, thesis, "No revision")
	f.expectFile(thesis, "one two three")
	f.writeOnDisk(thesis, "one two three four")
	f.expectResult(f.sendAnswer(turn, true), "has changed")

	turn = f.runRootTurn(newEditCall(thesis, "one", "1"), newEditCall(thesis, "four", "4"))
	f.expectApproval(turn, "No revision")
	f.sendAnswer(turn, true)
	f.expectFile(thesis, "1 two three 4")

	f.sendAnswer(f.runRootTurn(newWriteCall(thesis, "new")), true)
	f.expectFile(thesis, "new")

	// This file is in the revision history of the agent "sales".
	f.expectResult(f.runRootTurn(newWriteCall("sales/pay.txt", "new")), "Wrote")
}

func TestOverwritingAttachmentRequiresApproval(t *testing.T) {
	f := newToolFixture(t)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	f.requireNoError(form.WriteField("message", `{"prompt":"Keep this."}`))
	part, err := form.CreateFormFile("files[]", "thesis.md")
	f.requireNoError(err)
	_, err = part.Write([]byte("original"))
	f.requireNoError(errors.Join(err, form.Close()))
	var turn turnResult
	f.WithHeader("Content-Type", form.FormDataContentType()).Do("POST "+salesMessages+"/wait", body.String()).Expect(200).Decode(&turn)
	download := "GET " + sessionsPath + "/" + turn.SessionID + "/files/thesis.md"

	for _, content := range []string{"first", "second"} {
		f.expectResult(f.runTurn("Go.", newWriteCall("/work/draft.md", content)), "Wrote")
	}
	for _, call := range []llm.ToolCall{newWriteCall("/work/thesis.md", "new"), newEditCall("/work/thesis.md", "original", "new")} {
		turn = f.runTurn("Go.", call)
		f.expectApproval(turn, `"/work/thesis.md"?`, "cannot be undone")
		f.Do(download, "").Expect(200, "original")
	}
	f.expectResult(postAndWait(f.Client, sessionsPath+"/"+turn.SessionID+"/answer", object{"approve": true}), "Edited")
	f.Do(download, "").Expect(200, "new")
}

func TestOverwritingExcludedFileRequiresApproval(t *testing.T) {
	f := newToolFixture(t)
	f.writeOnDisk("sales/node_modules/patched.js", "patch")
	f.expectApproval(f.runTurn("Go.", newWriteCall("node_modules/patched.js", "")), "No revision")
	f.expectFile("sales/node_modules/patched.js", "patch")
}

func TestOverwritingInOversizedDirectoryRequiresApproval(t *testing.T) {
	f := newToolFixture(t, func(s *server.Settings) { s.Limits.MaxRevisionFiles = 2 })
	f.writeOnDisk("sales/third.txt", "text")
	f.expectApproval(f.runTurn("Go.", newWriteCall("third.txt", "")), "No revision")
}

func TestOverwrittenContentIsRecordedFirst(t *testing.T) {
	f := newToolFixture(t)
	f.runTurn("Hello.")
	f.writeOnDisk("sales/pay.txt", "edited on disk")
	f.expectResult(f.runTurn("Go.", newWriteCall("pay.txt", "first"), newEditCall("pay.txt", "first", "second")), "Edited")
	f.expectFile("sales/pay.txt", "second")
	f.Do("GET "+workspacePath+"/agents/sales/revisions/2/files/pay.txt", "").Expect(200, "edited on disk")
}
