// Package servertest runs a complete server for a test, with real storage, an adjustable clock and authenticated clients. A
// TestMain that uses it must call extract.ServeIfChild first.
package servertest

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm/llmtest"
	"roost/internal/ops/installation"
	"roost/internal/platform/blob"
	"roost/internal/platform/blob/blobtest"
	"roost/internal/platform/db/dbtest"
	"roost/internal/server"
)

// The first administrator. Every user has this password.
const (
	AdminEmail = "admin@example.com"
	Password   = "a long test password"
)

// Server is a running Roost.
type Server struct {
	User      // the administrator
	Anonymous apitest.Client
	Settings  server.Settings // a change takes effect at Restart

	t           testing.TB
	current     atomic.Pointer[server.Server]
	clockOffset atomic.Int64
}

// An Option changes the default settings.
type Option func(*server.Settings)

// WithModel makes a scripted model the only provider, as an OpenAI-compatible server.
func WithModel(model *llmtest.Server) Option {
	return func(s *server.Settings) { s.Models.OpenAIBaseURL, s.Models.Model = model.URL, "openai/"+llmtest.Model }
}

// WithAllowedHosts lets agents connect to hosts, which are loopback test servers.
func WithAllowedHosts(hosts ...string) Option {
	return func(s *server.Settings) { s.AllowHosts = append(s.AllowHosts, hosts...) }
}

// Start runs a server until the test ends. It reads only the test database and bucket from the environment. The embedder,
// OCR and the observer are disabled unless an option enables them.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := &Server{t: t, Settings: newDefaultSettings(t)}
	store := dbtest.NewSeededConfig(t)
	s.Settings.Data, s.Settings.Storage.DatabaseURL = store.Dir, store.URL
	s.Settings.Storage.BlobURL = blobtest.NewURL(t)
	s.Settings.AdminEmail, s.Settings.AdminPassword = AdminEmail, Password
	s.Settings.Documents.Embedder, s.Settings.Documents.Tesseract, s.Settings.Documents.LibreOffice = "off", "off", "off"
	s.Settings.Memory.MemoryModel = "off"
	for _, option := range options {
		option(&s.Settings)
	}
	s.openServer()
	s.Anonymous = apitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Roost().API.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { s.Roost().Close() })
	s.User = SignIn(t, s.Anonymous, AdminEmail)
	return s
}

func newDefaultSettings(t testing.TB) (settings server.Settings) {
	parser := kong.Must(&settings, kong.PostBuild(func(k *kong.Kong) error {
		for _, flag := range k.Model.Flags {
			flag.Tag.Envs, flag.Envs = nil, nil
		}
		return nil
	}))
	if _, err := parser.Parse(nil); err != nil || reflect.ValueOf(settings).IsZero() {
		t.Fatalf("default settings: %v", err)
	}
	return settings
}

func (s *Server) openServer() {
	s.t.Helper()
	opened, err := server.Open(s.t.Context(), s.Settings, server.Options{
		Log:           s.Settings.Operations.NewLogger(s.t.Output()),
		Now:           func() time.Time { return time.Now().Add(time.Duration(s.clockOffset.Load())) },
		HashMemoryKiB: 8,
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.current.Store(opened)
}

// Roost returns the server that is now running.
func (s *Server) Roost() *server.Server { return s.current.Load() }

// Restart stops the server, calls whileStopped unless it is nil, and starts a new one on the same data and address.
func (s *Server) Restart(whileStopped func()) {
	s.t.Helper()
	s.Roost().Close()
	if whileStopped != nil {
		whileStopped()
	}
	s.openServer()
}

// AdvanceClock moves the server's clock forward.
func (s *Server) AdvanceClock(d time.Duration) { s.clockOffset.Add(int64(d)) }

// NewUser creates a non-administrator user and signs them in.
func (s *Server) NewUser(email string) User {
	s.t.Helper()
	s.Do("POST /v1/users", JSON(Object{"email": email, "password": Password})).Expect(http.StatusCreated)
	return SignIn(s.t, s.Anonymous, email)
}

// Path joins names to the data directory.
func (s *Server) Path(names ...string) string {
	return filepath.Join(append([]string{s.Settings.Data}, names...)...)
}

// ListFiles lists the files in the data directory, except locks, database files, the vault key and the installation id.
// Blobs are under blobs/ even if they are in a bucket.
func (s *Server) ListFiles() (names []string) {
	s.walkFiles(func(name string, _ func() ([]byte, error)) {
		if strings.Contains(name, "/") && !strings.HasPrefix(name, "locks/") && name != "blobs/"+installation.MarkerName {
			names = append(names, name)
		}
	})
	return names
}

// FindFilesContaining lists the files and blobs that contain text, including SQLite's files.
func (s *Server) FindFilesContaining(text string) (names []string) {
	s.walkFiles(func(name string, read func() ([]byte, error)) {
		if content, _ := read(); bytes.Contains(content, []byte(text)) {
			names = append(names, name)
		}
	})
	return names
}

func (s *Server) walkFiles(visit func(name string, read func() ([]byte, error))) {
	if url := s.Settings.Storage.BlobURL; url != "" {
		blobtest.ForEachBlob(s.t, url, func(store *blob.Store, key string) error {
			visit("blobs/"+key, func() ([]byte, error) { return store.Get(s.t.Context(), key) })
			return nil
		})
	}
	data := os.DirFS(s.Settings.Data)
	_ = fs.WalkDir(data, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(name, func() ([]byte, error) { return fs.ReadFile(data, name) })
		}
		return nil
	})
}
