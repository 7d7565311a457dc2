package pdf

import "time"

// SetScheduling sets what a Pool otherwise takes from the machine and from constants. Call it before any other method.
func (p *Pool) SetScheduling(cores int, timeSlice, idleTimeout time.Duration) {
	p.cores, p.timeSlice, p.idleTimeout = cores, timeSlice, idleTimeout
}

// BusyCount counts the workers in use.
func (p *Pool) BusyCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.busyCount
}

// WaitForWorkersToExit returns once every child has exited.
func (p *Pool) WaitForWorkersToExit() { p.running.Wait() }
