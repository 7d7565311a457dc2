package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"roost/internal/server/servertest"
)

// BenchmarkChatDocs times `roost chat --docs R-intro.pdf QUESTION` from exec to exit, with the extractive answerer: for
// a document that is new, and for one whose index is cached. PDFium is compiled before the clock starts.
func BenchmarkChatDocs(b *testing.B) {
	program, err := buildBinary()
	requireNoError(b, err)
	settings := map[string]string{"keywords": "ROOST_EMBEDDER=off"}
	if dir := os.Getenv("ROOST_EMBEDDER_DIR"); dir != "" {
		settings["embedder"] = "ROOST_EMBEDDER_DIR=" + dir
	}
	for name, setting := range settings {
		b.Run(name, func(b *testing.B) {
			cache := b.TempDir()
			runChat := func() {
				cmd := exec.Command(program, "chat", "--docs", filepath.Join(manualsDir, "R-intro.pdf"), "How do I read a table from a file?")
				cmd.Env = []string{"ROOST_CACHE=" + cache, setting}
				if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("read.table")) {
					b.Fatalf("%v: %s", err, out)
				}
			}
			runChat()
			var uncached, cached samples
			for b.Loop() {
				requireNoError(b, os.RemoveAll(filepath.Join(cache, "folders")))
				uncached.measureCall(runChat)
				cached.measureCall(runChat)
			}
			b.ReportMetric(uncached.getMedianMS(), "new-ms")
			b.ReportMetric(cached.getMedianMS(), "cached-ms")
		})
	}
}

// commands run in this order, in a directory with the agent directory "big".
var commands = []struct{ line, note string }{
	{"completion bash", ""},
	{"init small", ""},
	{"check big", "reads every document"},
	{"chat big Parking?", "checks every document"},
	{"eval big", "asks every question"},
	{"login $url --email " + servertest.AdminEmail + " --workspace team", ""},
	{"agents", "every agent"},
	{"push small --agent small$i", ""},
	{"push big --agent big$i", "sends every file"},
	{"push big", "checks every file"},
	{"pull pulled --agent big$i", "fetches every file"},
	{"pull pulled", "checks every file"},
	{"logout", ""},
	{"backup --data $data --include-key all.tar.zst", "everything"},
	{"restore --data restored all.tar.zst", "everything"},
}

func timeCommands(b *testing.B, servers [2]seededServer) {
	const rounds = 3
	program, err := buildBinary()
	requireNoError(b, err)
	rows := make([]resultRow, len(commands)+1)
	serve := &rows[len(commands)]
	serve.name = "serve"
	for round := 0; b.Loop(); {
		for range rounds {
			round++
			for size, s := range servers {
				home, p := b.TempDir(), s.withIndex(round)
				p.vars["url"], p.vars["data"] = s.url, s.dir
				writeAgent(b, filepath.Join(home, "big"), s.size)
				for i, c := range commands {
					cmd := exec.Command(program, strings.Fields(p.expandVariables(c.line))...)
					cmd.Dir, cmd.Stdin = home, strings.NewReader(servertest.Password)
					cmd.Env = []string{"HOME=" + home, "ROOST_EMBEDDER=off", s.provider}
					rows[i].name, rows[i].note = c.line, c.note
					rows[i].times[size].measureCall(func() {
						if out, err := cmd.CombinedOutput(); err != nil {
							b.Fatalf("%s: %v: %s", c.line, err, out)
						}
					})
				}
				var restored *servertest.Process
				serve.times[size].measureCall(func() { restored = launchServer(b, filepath.Join(home, "restored")) })
				restored.Kill()
			}
		}
	}
	printRows(rows)

	help, err := exec.Command(program, "--help").Output()
	requireNoError(b, err)
	for _, listed := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(string(help), -1) {
		if !slices.ContainsFunc(rows, func(r resultRow) bool { return strings.Fields(r.name)[0] == listed[1] }) {
			b.Errorf("the command %s is not timed", listed[1])
		}
	}
}

// writeAgent creates an agent directory with 20 documents, 5 skills and 5 evals per unit of size.
func writeAgent(b *testing.B, dir string, size int) {
	write := func(name, content string) {
		name = filepath.Join(dir, name)
		requireNoError(b, os.MkdirAll(filepath.Dir(name), 0o755))
		requireNoError(b, os.WriteFile(name, []byte(content), 0o644))
	}
	write("AGENTS.md", "Answer from the documents.")
	for i := range 20 * size {
		write(fmt.Sprintf("knowledge/%d.txt", i), newUniqueDocument().Content)
	}
	for i := range 5 * size {
		write(fmt.Sprintf(".agents/skills/task-%d/SKILL.md", i), fmt.Sprintf("---\nname: task-%d\ndescription: One task.\n---\nDo it.", i))
		write(fmt.Sprintf(".agents/evals/%d.yaml", i), fmt.Sprintf("ask: Who holds permit %d?\ncontains: word", i))
	}
}
