package encoder

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"roost/internal/platform/apperr"
)

// A Source says where the default model comes from and where it is kept.
type Source struct {
	CacheDir string
	Endpoint string       // HF_ENDPOINT; empty means Hugging Face
	Client   *http.Client // nil means one that follows the environment's proxy settings
}

// A release is the files of a model, pinned by content. Mirrors often serve only the main branch, so no commit is named.
type release struct {
	repository, directory string
	files                 []pinnedFile
}

type pinnedFile struct {
	name   string
	size   int64
	sha256 string
}

var miniLM = release{"sentence-transformers/all-MiniLM-L6-v2", "all-MiniLM-L6-v2", []pinnedFile{
	{configFile, 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"},
	{vocabularyFile, 231508, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"},
	{weightsFile, 90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
}}

// stallTimeout cancels a download that receives no data. Total duration is not limited.
const stallTimeout = 2 * time.Minute

// FindCached returns the default model's directory in cacheDir, and whether all its files exist.
func FindCached(cacheDir string) (dir string, ok bool) { return miniLM.findCached(cacheDir) }

// Fetch returns the directory of all-MiniLM-L6-v2, downloading any missing files. A file is renamed into place only after
// its hash is verified. Processes that share the cache use a lock, so each file is downloaded once.
func Fetch(ctx context.Context, source Source) (dir string, err error) {
	return miniLM.fetchFiles(ctx, source)
}

func (r release) findCached(cacheDir string) (dir string, ok bool) {
	dir = filepath.Join(cacheDir, r.directory)
	return dir, !slices.ContainsFunc(r.files, func(file pinnedFile) bool { return !file.existsIn(dir) })
}

func (f pinnedFile) existsIn(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, f.name))
	return err == nil && info.Size() == f.size
}

func (r release) fetchFiles(ctx context.Context, source Source) (string, error) {
	dir, ok := r.findCached(source.CacheDir)
	if ok {
		return dir, nil
	}
	endpoint, err := url.Parse(cmp.Or(source.Endpoint, "https://huggingface.co"))
	if err != nil || endpoint.Host == "" {
		return "", apperr.Invalid.New("HF_ENDPOINT is not a URL such as https://huggingface.co.")
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	defer lock.Close()
	if err = os.MkdirAll(dir, 0o755); err == nil {
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return "", apperr.Unavailable.New("The embedding model cannot be saved in %s: %w.", dir, err)
	}
	for _, file := range r.files {
		if file.existsIn(dir) {
			continue
		}
		address := endpoint.JoinPath(r.repository, "resolve/main", file.name).String()
		if err := file.downloadFile(ctx, cmp.Or(source.Client, &http.Client{}), address, dir); err != nil {
			if request, ok := errors.AsType[*url.Error](err); ok {
				err = request.Err // its address may hold a mirror's token or a signed redirect
			}
			return "", apperr.Upstream.New("The embedding model's %s cannot be downloaded from %s (HF_ENDPOINT): %w.",
				file.name, endpoint.Host, err)
		}
	}
	return dir, nil
}

func (f pinnedFile) downloadFile(ctx context.Context, client *http.Client, address, dir string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no data received for %v", stallTimeout)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	// The caller holds the directory's lock, so a temporary name that a crash left can be reused.
	content := io.TeeReader(response.Body, watchdog{stall})
	path := filepath.Join(dir, f.name)
	partial, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(partial, hash), io.LimitReader(content, f.size+1))
	if err := cmp.Or(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != f.sha256 {
		return fmt.Errorf("its SHA-256 is %s, not %s", sum, f.sha256)
	}
	return os.Rename(partial.Name(), path)
}

// A watchdog resets its timer on every Write.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	return len(p), nil
}
