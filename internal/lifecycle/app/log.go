package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"roost/internal/agent"
)

// A log is two files, of which the older is dropped when the newer is full.
const (
	logFile      = "log"
	olderLogFile = "log.1"
	logFileBytes = 128 << 10
)

// logWriter appends to an app's log. It opens the file for each write, since other servers write and rotate it too.
type logWriter struct {
	mu   sync.Mutex
	home *os.Root
	now  func() time.Time
}

// Write never fails: a full disk loses output, and must not stop the app.
func (l *logWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if info, err := l.home.Stat(logFile); err == nil && info.Size() >= logFileBytes {
		_ = l.home.Rename(logFile, olderLogFile)
	}
	if f, err := l.home.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = f.Write(p[max(0, len(p)-logFileBytes):])
		_ = f.Close()
	}
	return len(p), nil
}

// writeEvent appends a timestamped line from Roost itself.
func (l *logWriter) writeEvent(format string, args ...any) {
	fmt.Fprintf(l, "[%s] %s\n", l.now().UTC().Format(time.RFC3339), fmt.Sprintf(format, args...))
}

// ReadLogs returns the latest output of an app's commands, from every server.
func (s *Service) ReadLogs(app agent.App) (string, error) {
	var text []byte
	for _, name := range []string{olderLogFile, logFile} {
		part, err := fs.ReadFile(s.getHomeDirectory(app), name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		text = append(text, part...)
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), nil
}
