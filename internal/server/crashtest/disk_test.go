//go:build services

package crashtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const (
	diskFullMessage = "disk is full"
	diskBytes       = 128 << 20
	diskEnvVar      = "ROOST_TEST_SMALL_DISK" // the tmpfs mount point; set only in the child process
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := os.Getenv(diskEnvVar)
	if disk == "" {
		runOnSmallDisk(t)
		return
	}
	r := newFixture(t, filepath.Join(disk, "data"))
	random := rand.New(rand.NewPCG(*seed, uint64(len(workloads))))
	for range *fillCount {
		r.runWorkloads(4, func(request string, status int, body string) {
			t.Errorf("with free space, %s: %d %s", request, status, body)
		})
		r.waitUntilIdle()
		r.forEachClient((*client).checkRecent)

		filler := filepath.Join(disk, "filler")
		fillDisk(t, filler, random.Int64N(1<<20)) // varies the step at which the disk fills
		r.runWorkloadsOnFullDisk()
		fillDisk(t, filler, 0)
		r.user.Do(buildRequest(r.user, "PUT", "/files/large"), strings.Repeat("x", 32<<20)).Expect(http.StatusInsufficientStorage, diskFullMessage)
		r.forEachClient(func(c *client) {
			for _, s := range c.resources {
				if actual := s.read(); !c.modified[s] && actual != s.state {
					t.Errorf("on a full disk %s is %q, expected %q", s.name, actual, s.state)
				}
			}
		})

		if err := os.Remove(filler); err != nil {
			t.Fatal(err)
		}
		r.waitUntilIdle()
		r.forEachClient((*client).checkRecent)
	}
	r.process.Kill() // acknowledged writes must be durable
	r.startServer()
	r.verifyConsistency()
}

// runOnSmallDisk runs the test again in a mount namespace of its own, where one directory is a small tmpfs.
func runOnSmallDisk(t *testing.T) {
	disk := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "bwrap", "--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc",
		"--size", fmt.Sprint(diskBytes), "--tmpfs", disk, "--setenv", diskEnvVar, disk,
		os.Args[0], "-test.run=^TestFullDisk$", "-test.v", fmt.Sprint("-seed=", *seed), fmt.Sprint("-fills=", *fillCount))
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}

// fillDisk grows the file name until its disk has freeBytes of free space.
func fillDisk(t *testing.T, name string, freeBytes int64) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	block := make([]byte, 1<<20)
	for n := 0; err == nil && n <= diskBytes; n += len(block) {
		_, err = f.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	info, err := f.Stat()
	if err == nil {
		err = f.Truncate(info.Size() - freeBytes)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (r *fixture) runWorkloads(writeCount int, onFailure func(request string, status int, body string)) {
	r.forEachClient(func(c *client) {
		c.onFailure = onFailure
		for range writeCount {
			c.writeRandomResource()
		}
	})
}

// runWorkloadsOnFullDisk accepts only errors that name the cause, and install_failed, whose format is fixed.
func (r *fixture) runWorkloadsOnFullDisk() {
	var rejectedCount atomic.Int64
	r.runWorkloads(12, func(request string, status int, body string) {
		rejectedCount.Add(1)
		namesCause := status == http.StatusInsufficientStorage && strings.Contains(body, diskFullMessage)
		if !namesCause && !strings.Contains(body, `"error":"install_failed"`) {
			r.Errorf("%s: %d %s", request, status, body)
		}
	})
	r.Logf("%d writes were rejected", rejectedCount.Load())
}
