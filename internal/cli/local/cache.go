package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

const (
	// cacheTTL is how long an unused index stays in the cache.
	cacheTTL   = 30 * 24 * time.Hour
	lockSuffix = ".lock"

	docsPrompt = "Answer questions from the documents, and name the document and page that you used. " +
		"If they do not hold the answer, say so.\n"
	docsConfig = `{"fileTools": false}`
)

// Source is an agent directory, or else documents from which to build one.
type Source struct {
	Dir  string
	Docs []string
}

// CacheEntry is a source's part of the cache. A database allows one process at a time, so each command locks the first free
// data directory. Sequential commands share one index; concurrent ones each have their own.
type CacheEntry struct {
	Source
	AgentDir string // with symlinks resolved
	DataDir  string

	sharedDir string // shared by all of the source's data directories
	lock      *flock.Flock
}

// AcquireCacheEntry locks a cache entry for source. The caller must release it.
func AcquireCacheEntry(cacheDir string, source Source) (_ *CacheEntry, err error) {
	e := &CacheEntry{Source: source}
	identity := make([]string, len(source.Docs))
	for i, doc := range source.Docs {
		if identity[i], err = filepath.Abs(doc); err != nil {
			return nil, err
		}
	}
	if len(source.Docs) == 0 {
		if e.AgentDir, err = resolveAgentDir(source.Dir); err != nil {
			return nil, err
		}
	}
	slices.Sort(identity)
	sum := sha256.Sum256([]byte(strings.Join(append(identity, e.AgentDir), "\x00")))
	entriesDir, err := filepath.Abs(filepath.Join(cacheDir, "folders"))
	if err != nil {
		return nil, err
	}
	e.sharedDir = filepath.Join(entriesDir, fmt.Sprintf("%x", sum[:12]))
	if err := e.lockDataDir(); err != nil {
		return nil, fmt.Errorf("cannot use the cache directory (ROOST_CACHE): %w", err)
	}
	if len(source.Docs) > 0 {
		e.AgentDir = filepath.Join(e.DataDir, "documents")
	}
	pruneCache(entriesDir)
	return e, nil
}

func resolveAgentDir(dir string) (string, error) {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", apperr.NotFound.New("There is no folder %q.", dir)
	} else if err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", apperr.NotFound.New("%q is not a folder. To chat with a document, use --docs.", dir)
	}
	expectedNames := slices.Concat(definition.MainFiles, []string{definition.KnowledgeDir, ".agents", definition.ClaudeSkillsDir})
	if !slices.ContainsFunc(expectedNames, func(name string) bool { return pathExists(filepath.Join(dir, name)) }) {
		return "", apperr.NotFound.New("The folder %q holds no agent: it has none of %s. `roost init` makes one.", dir, strings.Join(expectedNames, ", "))
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func pathExists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func (e *CacheEntry) lockDataDir() error {
	if err := os.MkdirAll(e.sharedDir, 0o700); err != nil {
		return err
	}
	for n := 1; ; n++ {
		e.DataDir = filepath.Join(e.sharedDir, strconv.Itoa(n))
		e.lock = flock.New(e.DataDir + lockSuffix)
		if locked, err := e.lock.TryLock(); err != nil {
			return err
		} else if locked {
			_ = os.Chtimes(e.lock.Path(), time.Time{}, time.Now()) // at worst it is pruned early
			return nil
		}
	}
}

// pruneCache removes the data directories that have been unused for cacheTTL. Failed removals are retried on the next call.
func pruneCache(entriesDir string) {
	locks, _ := fs.Glob(os.DirFS(entriesDir), "*/*"+lockSuffix)
	for _, name := range locks {
		name = filepath.Join(entriesDir, name)
		dataDir := strings.TrimSuffix(name, lockSuffix)
		if info, err := os.Stat(name); err != nil || time.Since(info.ModTime()) < cacheTTL || !pathExists(dataDir) {
			continue
		}
		lock := flock.New(name)
		if locked, _ := lock.TryLock(); locked {
			_ = errors.Join(os.RemoveAll(dataDir), lock.Unlock())
		}
	}
}

// Release frees the data directory for the next command, and removes the copies of documents.
func (e *CacheEntry) Release() error { return errors.Join(e.clearDocs(), e.lock.Unlock()) }

func (e *CacheEntry) clearDocs() error {
	if len(e.Docs) == 0 {
		return nil
	}
	return os.RemoveAll(e.AgentDir)
}

// copyDocs builds an agent in agentDir from the source's documents, if it has any.
func (e *CacheEntry) copyDocs(agentDir drive.Dir, maxFileBytes int64) error {
	if err := e.clearDocs(); err != nil || len(e.Docs) == 0 {
		return err
	}
	if _, err := agentDir.Sub(definition.KnowledgeDir).SaveUploads(e.iterateUploads, maxFileBytes); err != nil {
		return err
	}
	return errors.Join(
		agentDir.WriteFile(definition.PromptFile, strings.NewReader(docsPrompt)),
		agentDir.WriteFile(definition.ConfigFile, strings.NewReader(docsConfig)))
}

func (e *CacheEntry) iterateUploads(yield func(drive.Upload, error) bool) {
	for _, name := range e.Docs {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			yield(drive.Upload{}, apperr.Invalid.New("%q is a folder. Give --docs once for each file.", name))
			return
		}
		file, err := os.Open(name)
		if err != nil {
			yield(drive.Upload{}, err)
			return
		}
		shouldContinue := yield(drive.Upload{Name: filepath.Base(name), Content: file}, nil)
		if file.Close(); !shouldContinue {
			return
		}
	}
}

// getMarkerPath returns the onboarding marker, which lists the saved answer files and is valid while they exist. A new
// clone at the same path has none, so it is onboarded again.
func (e *CacheEntry) getMarkerPath() string { return filepath.Join(e.sharedDir, "onboarded") }

func (e *CacheEntry) markOnboarded(answers []definition.Memory) error {
	var names strings.Builder
	for _, answer := range answers {
		names.WriteString(answer.Path() + "\n")
	}
	return os.WriteFile(e.getMarkerPath(), []byte(names.String()), 0o600)
}

func (e *CacheEntry) isOnboarded() bool {
	names, err := os.ReadFile(e.getMarkerPath())
	for name := range strings.Lines(string(names)) {
		if !pathExists(filepath.Join(e.AgentDir, strings.TrimSuffix(name, "\n"))) {
			return false
		}
	}
	return err == nil
}
