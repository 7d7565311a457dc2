package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"roost/internal/llm/llmtest"
)

// terminalSession is a command on a pseudo-terminal.
type terminalSession struct {
	*localFixture
	cmd    *exec.Cmd
	master *os.File
	unread string
}

func (d *localFixture) startOnTerminal(line string) *terminalSession {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	d.requireNoError(err)
	s := &terminalSession{localFixture: d, cmd: d.newCommand(line), master: os.NewFile(uintptr(fd), "ptmx")}
	d.Cleanup(func() { s.master.Close() })
	d.requireNoError(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	d.requireNoError(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	d.requireNoError(err)
	defer tty.Close()
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = tty, tty, tty
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	d.requireNoError(s.cmd.Start())
	return s
}

// expectAndSend waits for text in the output, and then writes keys.
func (s *terminalSession) expectAndSend(text, keys string) {
	s.Helper()
	s.requireNoError(s.master.SetReadDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 4096); !strings.Contains(s.unread, text); {
		n, err := s.master.Read(buffer)
		if s.unread += string(buffer[:n]); err != nil {
			s.Fatalf("waiting for %q after %q: %v", text, s.unread, err)
		}
	}
	_, s.unread, _ = strings.Cut(s.unread, text)
	_, err := s.master.WriteString(keys)
	s.requireNoError(err)
}

func TestChatOnATerminal(t *testing.T) {
	d := newLocalFixture(t, func(r llmtest.Request) llmtest.Reply {
		switch requestBody := string(r.Raw); {
		case strings.Contains(requestBody, "is onboarded."):
			return llmtest.Reply{Text: "Ready."}
		case strings.Contains(requestBody, "Saved .agents"):
			return newToolCallScript("complete_onboarding", "")(llmtest.Request{Messages: r.Messages[:1]})
		case r.LastMessage().Text == "Bees.":
			return newToolCallScript("save_answers", `{"path":"profile.md","content":"They keep bees."}`)(r)
		case strings.Contains(requestBody, "complete_onboarding"):
			return llmtest.Reply{Text: "What do you keep?"}
		case strings.HasSuffix(r.LastMessage().Text, "slowly"):
			return llmtest.Reply{Text: "First second", Resume: make(chan struct{})}
		}
		return newToolCallScript("write_file", `{"path":"note.md","content":"Hello."}`)(r)
	})
	d.writeFile("bot/agent.json", `{"onboarding": {"kind": "chat"}}`)
	s := d.startOnTerminal("chat bot")
	s.expectAndSend("What do you keep?", "")
	s.expectAndSend("> ", "Bees.\r")
	s.expectAndSend("Onboarding is complete.", "")
	for range 2 { // the second Ctrl-C of a run must not end it either
		s.expectAndSend("> ", "slowly\r")
		s.expectAndSend("First", "\x03")
		s.expectAndSend("Interrupted.", "")
	}
	for keys, expected := range map[string]string{"\r": "", "y\r": "Hello."} {
		d.requireNoError(os.RemoveAll(filepath.Join(d.dir, "bot/note.md")))
		s.expectAndSend("> ", "note it\r")
		s.expectAndSend("Allow? [y/N] ", keys)
		if s.expectAndSend("Done.", ""); d.readFiles()["bot/note.md"] != expected {
			t.Errorf("after %q there is %q", keys, d.readFiles())
		}
	}
	s.expectAndSend("> ", "\x04")
	d.requireNoError(s.cmd.Wait())

	d.runCommand(0, "chat bot --yes note it", "Done.")
	d.requireNoError(os.RemoveAll(filepath.Join(d.dir, "bot/.agents/local")))
	d.runCommand(3, "chat bot hello", "needs onboarding")
}
