//go:build services

package crashtest

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The seed determines each client's writes and each kill's trigger, but not the server's progress at that time.
func TestKills(t *testing.T) {
	t.Parallel()
	r := newFixture(t, t.TempDir())
	random := rand.New(rand.NewPCG(*seed, uint64(len(workloads))))
	completedKills := 0
	defer func() { t.Logf("seed %d, %d kills", *seed, completedKills) }()
	for completedKills < *killCount {
		r.runWorkloadsUntilKilled(r.clients[random.IntN(len(r.clients))], 1+random.IntN(2), random.Float64())
		r.startServer()
		if completedKills++; random.IntN(5) == 0 && completedKills < *killCount { // recovery must survive a kill too
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			r.process.Kill()
			r.startServer()
			completedKills++
		}
		r.waitUntilIdle()
		r.forEachClient((*client).checkRecent)
	}
	r.verifyConsistency()
}

// runWorkloadsUntilKilled runs all clients. After trigger has made writeCount writes, it kills the server after
// delayFraction of the last write's duration, so the kill can occur at any step of any write on any machine.
func (r *fixture) runWorkloadsUntilKilled(trigger *client, writeCount int, delayFraction float64) {
	var killed atomic.Bool
	var killGroup sync.WaitGroup
	defer killGroup.Wait()
	scheduleKill := func(delay time.Duration) {
		killGroup.Go(func() {
			time.Sleep(delay)
			killed.Store(true)
			r.process.Kill()
		})
	}
	r.forEachClient(func(c *client) {
		c.onFailure = func(request string, status int, body string) {
			if status != 0 || !killed.Load() {
				r.Errorf("%s: %d %s", request, status, body)
			}
		}
		for n := 1; !killed.Load() && !r.Failed(); n++ {
			start := time.Now()
			if c.writeRandomResource(); c == trigger && n == writeCount {
				scheduleKill(time.Duration(delayFraction * float64(time.Since(start))))
			}
		}
	})
}
