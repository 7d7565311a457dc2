package pdf

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	// childEnvVar marks a process as a child, and holds its cache directory.
	childEnvVar = "ROOST_PDF_WORKER"
	// exitOutOfMemory is the exit status of a child whose document went past Limits.Memory.
	exitOutOfMemory = 12
)

// ServeIfChild serves the parent and exits, if a Pool started this process. Otherwise it returns.
func ServeIfChild() {
	dir := os.Getenv(childEnvVar)
	if dir == "" {
		return
	}
	if err := serveRequests(dir, bufio.NewReader(os.Stdin), os.Stdout); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serveRequests answers requests until in ends. Given a bufio.Reader, gob never reads past a message into the document.
func serveRequests(cacheDir string, in *bufio.Reader, out io.Writer) error {
	// Loading the engine allocates a few tens of megabytes at once. Collecting during that only delays the first page.
	debug.SetGCPercent(800)
	memory := &budget{exceeded: func() { os.Exit(exitOutOfMemory) }}
	engine, err := loadEngine(cacheDir, memory)
	if err != nil {
		// wazero fails on a corrupt cache entry, so retry with the emptied cache.
		if engine, err = loadEngine(cacheDir, memory); err != nil {
			return err
		}
	}

	requests, replies := gob.NewDecoder(in), gob.NewEncoder(out)
	var doc *document
	for response := (reply{}); ; {
		if err := replies.Encode(response); err != nil {
			return err
		}
		if doc != nil && int(doc.nextPage.Load()) >= doc.pageCount {
			doc.closeInstances()
			debug.SetGCPercent(100)
		}
		var req request
		if err := requests.Decode(&req); err != nil {
			return err
		}
		if req.Size > 0 {
			if doc != nil {
				doc.closeInstances()
			}
			memory.resetLimit(req.Limits.Memory, int64(req.Size))
			doc = &document{engine: engine, data: make([]byte, req.Size)}
			if _, err := io.ReadFull(in, doc.data); err != nil {
				return err
			}
		}
		if response, err = doc.handleRequest(req); err != nil && !errors.As(err, &response.Rejection) {
			return err
		}
	}
}

// loadEngine compiles PDFium, or loads it from the cache. If that fails, it empties the cache.
func loadEngine(cacheDir string, memory experimental.MemoryAllocator) (pdfium.Pool, error) {
	compiled, err := wazero.NewCompilationCacheWithDir(cacheDir)
	if err != nil {
		return nil, fmt.Errorf("open the PDF engine's cache: %w", err)
	}
	ctx := experimental.WithMemoryAllocator(context.Background(), memory)
	engine, err := webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)),
		MaxTotal: maxInstances,
		FSConfig: wazero.NewFSConfig(), // left nil, it mounts / for writing
		Stdout:   io.Discard,
		Stderr:   io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithDebugInfoEnabled(false).
			WithCompilationCache(compiled),
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(cacheDir))
	}
	return engine, nil
}
