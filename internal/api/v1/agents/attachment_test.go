package agents_test

import (
	"io"
	"mime/multipart"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func TestAttachmentModifiedBeforeTurnIsNotRead(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.writeOnDisk("desk/ONBOARDING.md", "slow Welcome.")
	s := f.openSession(f.Client)

	var body strings.Builder
	form := multipart.NewWriter(&body)
	requireNoError(f.t, form.WriteField("message", `{"prompt":"look"}`))
	for _, name := range []string{"kept", "grown"} {
		part, err := form.CreateFormFile("files[]", name+".txt")
		requireNoError(f.t, err)
		_, _ = io.WriteString(part, "The text of "+name)
	}
	requireNoError(f.t, form.Close())
	if reply := f.WithHeader("Content-Type", form.FormDataContentType()).Do("POST "+s+"/messages", body.String()); reply.Status >= 300 {
		t.Fatal(reply.Body)
	}
	matches, err := filepath.Glob(f.Path("work", "*", path.Base(s), "grown.txt"))
	requireNoError(f.t, err)
	requireNoError(f.t, os.WriteFile(matches[0], []byte("Something much longer, from a command"), 0o644))
	close(f.unblock)
	sendMessage(f.Client, s, "done").Expect(200)
	f.waitForHistory(s).Expect(200, "The text of kept", "grown.txt. It has since been changed").ExpectAbsent("from a command")
}
