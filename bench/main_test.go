package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/server/servertest"
)

type object = servertest.Object

// manualsDir is where Debian's r-doc-pdf puts its files.
const manualsDir = "/usr/share/R/doc/manual"

// buildBinary builds the binary once, without cgo, as a release does.
var buildBinary = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(cache, "roost", "bench", "roost")
	cmd := exec.Command("go", "build", "-o", program, "../cmd/roost")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return program, nil
})

func launchServer(b *testing.B, dir string, env ...string) *servertest.Process {
	program, err := buildBinary()
	requireNoError(b, err)
	return servertest.Launch(b, program, dir, servertest.AppendUnlimitedRates(append(env, "ROOST_MAX_DRAFTS=100000")...)...)
}

func launchAndSignIn(b *testing.B, env ...string) (*servertest.Process, servertest.User) {
	p := launchServer(b, b.TempDir(), env...)
	return p, servertest.SignIn(b, p.Anonymous, servertest.AdminEmail)
}

func readManual(b *testing.B, name string) servertest.File {
	data, err := os.ReadFile(filepath.Join(manualsDir, name))
	requireNoError(b, err)
	return servertest.File{Name: name, Content: string(data)}
}

// waitForStatus polls far more often than a client would, so that the interval does not affect the measurement.
func waitForStatus(b *testing.B, user servertest.User, id string, condition func(servertest.DraftStatus) bool) {
	for start := time.Now(); ; {
		status := user.GetDraftStatus(id)
		if condition(status) {
			return
		} else if status.Phase == "error" {
			b.Fatal(status.Error)
		}
		time.Sleep(max(5*time.Millisecond, time.Since(start)/100))
	}
}

func isReady(s servertest.DraftStatus) bool { return s.Phase == "ready" }

func deleteDraft(user servertest.User, id string) {
	user.Do("DELETE /api/v1/agents/user/"+id, "").Expect(204)
}

// samples are the measured durations of one operation.
type samples []time.Duration

func (s *samples) measureCall(f func()) {
	start := time.Now()
	f()
	*s = append(*s, time.Since(start))
}

// getMedianMS returns the median in milliseconds.
func (s samples) getMedianMS() float64 { return s.getPercentileMS(50) }

func (s samples) getPercentileMS(p int) float64 {
	return float64(slices.Sorted(slices.Values(s))[len(s)*p/100]) / float64(time.Millisecond)
}

// readResidentMB sums the resident memory of process pid and its descendants, on Linux.
func readResidentMB(pid int) (total float64) {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if fields := strings.Fields(string(statm)); len(fields) > 1 {
		pages, _ := strconv.Atoi(fields[1])
		total = float64(pages*os.Getpagesize()) / 1e6
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			id, _ := strconv.Atoi(child)
			total += readResidentMB(id)
		}
	}
	return total
}

func requireNoError(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
