package llmtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

var listenURLPattern = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)

// StartLlama starts a real llama-server on loopback for the length of the test, and returns its OpenAI base URL once the
// model is loaded. It fails the test unless the variables that .ci/install-llama prints are set.
func StartLlama(t testing.TB) (baseURL string) {
	t.Helper()
	server, model := os.Getenv("ROOST_TEST_LLAMA_SERVER"), os.Getenv("ROOST_TEST_LLAMA_MODEL")
	if server == "" || model == "" {
		t.Fatal("ROOST_TEST_LLAMA_SERVER and ROOST_TEST_LLAMA_MODEL are not set: see .ci/install-llama")
	}
	// One thread, because llama.cpp's threads spin while they wait for each other on a busy machine.
	cmd := exec.CommandContext(t.Context(), server, "--model", model, "--host", "127.0.0.1", "--port", "0",
		"--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--n-predict", "128", "--jinja", "--offline")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by then
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()

	var log strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stderr, &log)); lines.Scan(); {
		if match := listenURLPattern.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }() // ends with the process
			return match[1] + "/v1"
		}
	}
	t.Fatalf("llama-server did not start:\n%s", &log)
	return ""
}
