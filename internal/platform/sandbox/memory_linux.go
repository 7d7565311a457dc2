package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"roost/internal/platform/apperr"
)

// watchMemory returns when ctx ends, or with apperr.TooLarge when pid and its descendants together exceed limit. An rlimit
// applies to only one process, and an unprivileged user cannot create cgroups.
func watchMemory(ctx context.Context, pid int, limit int64) error {
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if getResidentBytes(strconv.Itoa(pid)) > limit {
				return apperr.TooLarge.New("The command used more than %d MiB of memory (ROOST_SANDBOX_MEMORY).", limit>>20)
			}
		}
	}
}

// getResidentBytes sums the anonymous memory of pid's process tree. Orphans count, since the sandbox's init adopts them.
func getResidentBytes(pid string) (total int64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "RssAnon:") || strings.HasPrefix(line, "RssShmem:") {
			kib, _ := strconv.ParseInt(strings.Fields(line)[1], 10, 64)
			total += kib << 10
		}
	}
	childListPaths, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, childListPath := range childListPaths {
		children, _ := os.ReadFile(childListPath)
		for child := range strings.FieldsSeq(string(children)) {
			total += getResidentBytes(child)
		}
	}
	return total
}
