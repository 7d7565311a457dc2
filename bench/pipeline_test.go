package bench

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"roost/internal/knowledge/search"
	"roost/internal/platform/jsonopt"
)

// pipeline is pipeline.py with its model loaded. ROOST_BENCH_PYTHON names a Python that has requirements.txt.
type pipeline struct {
	in  *jsontext.Encoder
	out *jsontext.Decoder
}

type pipelineRun struct {
	Seconds     float64 // from files to a searchable index
	Tokens, Cut int     // tokens embedded, and tokens truncated from chunks
	Results     [][]search.Passage
}

func startPipeline(b *testing.B) pipeline {
	cmd := exec.Command(cmp.Or(os.Getenv("ROOST_BENCH_PYTHON"), "python3"), "pipeline.py")
	cmd.Env, cmd.Stderr = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "TQDM_DISABLE=1"), os.Stderr
	in, err := cmd.StdinPipe()
	requireNoError(b, err)
	out, err := cmd.StdoutPipe()
	requireNoError(b, err)
	requireNoError(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		requireNoError(b, cmd.Wait())
	})
	p := pipeline{jsontext.NewEncoder(in), jsontext.NewDecoder(out, jsonopt.Lenient)}
	requireNoError(b, json.UnmarshalDecode(p.out, new(string)))
	return p
}

func (p pipeline) indexAndSearch(b *testing.B, c collection) (r pipelineRun) {
	dir, paths, questions := b.TempDir(), []string{}, []string{}
	for _, f := range c.files {
		paths = append(paths, filepath.Join(dir, f.Name))
		requireNoError(b, os.WriteFile(filepath.Join(dir, f.Name), []byte(f.Content), 0o600))
	}
	for _, q := range c.questions {
		questions = append(questions, q.text)
	}
	requireNoError(b, json.MarshalEncode(p.in, object{"files": paths, "questions": questions, "limit": searchLimit}))
	requireNoError(b, json.UnmarshalDecode(p.out, &r))
	return r
}
