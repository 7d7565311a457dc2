package encoder

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const content = "the weights"

var testRelease = release{"maker/tiny", "tiny", []pinnedFile{
	{weightsFile, int64(len(content)), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))},
}}

func startMirror(t *testing.T, handler http.HandlerFunc) Source {
	mux := http.NewServeMux()
	mux.Handle("GET /hub/maker/tiny/resolve/main/model.safetensors", http.RedirectHandler("/blob?secret", http.StatusFound))
	mux.Handle("GET /blob", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Source{CacheDir: t.TempDir(), Endpoint: server.URL + "/hub/", Client: server.Client()}
}

func TestFetchDownloadsOnce(t *testing.T) {
	var downloads atomic.Int32
	source := startMirror(t, func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, content)
	})
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := testRelease.fetchFiles(t.Context(), source)
			if saved, _ := os.ReadFile(filepath.Join(dir, weightsFile)); err != nil || string(saved) != content {
				t.Errorf("saved %q (%v)", saved, err)
			}
		})
	}
	callers.Wait()
	if _, ok := testRelease.findCached(source.CacheDir); !ok || downloads.Load() != 1 {
		t.Errorf("cached is %v after %d downloads", ok, downloads.Load())
	}
}

func TestFailedFetchLeavesNoFiles(t *testing.T) {
	for expected, handler := range map[string]http.HandlerFunc{
		"404":     http.NotFound,
		"SHA-256": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.ToUpper(content)) },
		"EOF":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		source := startMirror(t, handler)
		_, err := testRelease.fetchFiles(t.Context(), source)
		if text := fmt.Sprint(err); !strings.Contains(text, expected) || strings.Contains(text, "secret") {
			t.Errorf("got %v, expected %q", err, expected)
		}
		if remaining, _ := filepath.Glob(filepath.Join(source.CacheDir, "*", "model*")); len(remaining) > 0 {
			t.Errorf("%s left %v", expected, remaining)
		}
	}
}

func TestFetchStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	source := startMirror(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := testRelease.fetchFiles(ctx, source); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
