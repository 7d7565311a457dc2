package shell

import (
	"context"
	"errors"
	"sync"
	"time"

	"roost/internal/platform/sandbox"
	"roost/internal/workspace/quota"
)

// quotaCheckInterval is the interval between measurements of a running command's work directory.
const quotaCheckInterval = 500 * time.Millisecond

var errQuotaExceeded = errors.New("The command wrote more than the workspace's free space.")

// storageSnapshot is the storage state at the start of a command.
type storageSnapshot struct {
	workBytes int64 // in the work directory
	freeBytes int64 // in the workspace's quota
}

func (s Scope) measureGrowth(ctx context.Context, start storageSnapshot) int64 {
	return quota.MeasurePath(ctx, s.Work, ".") - start.workBytes
}

// waitWithinQuota is process.Wait, but stops the process with errQuotaExceeded once the work directory has grown by more
// than start.freeBytes.
func (s Scope) waitWithinQuota(ctx context.Context, process *sandbox.Process, start storageSnapshot) (exitCode int, err error) {
	ctx, stopMonitor := context.WithCancel(ctx)
	var monitor sync.WaitGroup
	var exceeded bool
	monitor.Go(func() {
		for !exceeded {
			select {
			case <-ctx.Done():
				return
			case <-time.After(quotaCheckInterval):
				exceeded = s.measureGrowth(ctx, start) > start.freeBytes
			}
		}
		process.Stop()
	})
	exitCode, err = process.Wait()
	stopMonitor()
	if monitor.Wait(); exceeded {
		err = errQuotaExceeded
	}
	return exitCode, err
}
