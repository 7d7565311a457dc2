package llmtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// OllamaModel is the only model of the server from StartOllama. It has the first two layers of SmolLM2, so its answers are
// nonsense. Its maximum context size is 8,192 tokens.
const OllamaModel = "smol:latest"

// LiteLLMKey is the key of the proxy from StartLiteLLM.
const LiteLLMKey = "sk-litellm-test"

const serviceStartTimeout = 3 * time.Minute

// StartOllama starts a real Ollama on loopback for the length of the test, and returns its URL. It needs the variables
// that .ci/install-ollama and .ci/install-llama print.
func StartOllama(t testing.TB) (url string) {
	t.Helper()
	weights, err := os.ReadFile(requireEnv(t, "ROOST_TEST_FAST_MODEL"))
	if err != nil {
		t.Fatal(err)
	}
	url = "http://127.0.0.1:" + findFreePort(t)
	// 4096 is the default without a large GPU.
	env := []string{"OLLAMA_HOST=" + url, "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=4096"}
	startService(t, url, env, requireEnv(t, "ROOST_TEST_OLLAMA"), "serve")

	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(weights))
	Post(t, url+"/api/blobs/"+digest, weights)
	// One thread, for the same reason as in StartLlama.
	request, _ := json.Marshal(object{
		"model": OllamaModel, "files": object{"model.gguf": digest}, "parameters": object{"num_thread": 1}, "stream": false,
	})
	Post(t, url+"/api/create", request)
	return url
}

// StartLiteLLM starts LiteLLM's real proxy on loopback for the length of the test, and returns its base URL. modelList is
// the model_list of its configuration. It needs the variable that .ci/install-litellm prints.
func StartLiteLLM(t testing.TB, modelList []map[string]any) (baseURL string) {
	t.Helper()
	configPath := filepath.Join(t.TempDir(), "config.yaml")
	config, _ := json.Marshal(object{"model_list": modelList, "general_settings": object{"master_key": LiteLLMKey}}) // JSON is YAML
	if err := os.WriteFile(configPath, config, 0o600); err != nil {
		t.Fatal(err)
	}
	port := findFreePort(t)
	url := "http://127.0.0.1:" + port
	// Without these, LiteLLM downloads its data files.
	env := []string{"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_LOCAL_BLOG_POSTS=True"}
	startService(t, url+"/health/liveliness", env, requireEnv(t, "ROOST_TEST_LITELLM"),
		"--config", configPath, "--host", "127.0.0.1", "--port", port)
	return url + "/v1"
}

// Post sends body to url and returns the response's body. It fails the test unless the status is 2xx.
func Post(t testing.TB, url string, body []byte) []byte {
	t.Helper()
	res, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode/100 != 2 {
		t.Fatalf("POST %s: HTTP %d: %s %v", url, res.StatusCode, reply, err)
	}
	return reply
}

func requireEnv(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: see docs/internals/testing.md", name)
	}
	return value
}

func findFreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// startService runs program with an empty home directory until the test ends, and waits until readyURL responds.
func startService(t testing.TB, readyURL string, env []string, program string, args ...string) {
	t.Helper()
	var output bytes.Buffer // read only after the process has exited
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH")}, env...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it stop its subprocesses
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the signal makes it fail
	}()
	t.Cleanup(func() {
		if <-exited; t.Failed() {
			t.Logf("the end of the output of %s:\n%s", program, output.Bytes()[max(output.Len()-4000, 0):])
		}
	})
	for timeout := time.After(serviceStartTimeout); ; {
		if res, err := http.Get(readyURL); err == nil {
			_ = res.Body.Close()
			return
		}
		select {
		case <-exited:
			t.Fatalf("%s exited during start-up", program)
		case <-timeout:
			t.Fatalf("%s did not start within %s", program, serviceStartTimeout)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
