package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	barWidth = 24
	// redrawInterval also delays the first draw, so that fast operations show no bar.
	redrawInterval = 100 * time.Millisecond
)

// isTerminal reports whether a stream is a terminal, and not a pipe, a file or a buffer.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progressBar is a one-line bar on standard error. It draws only on a terminal, and is safe for concurrent use.
type progressBar struct {
	output io.Writer
	label  string

	mu               sync.Mutex
	completed, total int
	nextDrawAt       time.Time
	visible          bool
}

// newProgressBar starts a bar of total steps. Clear it before printing anything else.
func (c console) newProgressBar(label string, total int) *progressBar {
	p := &progressBar{output: io.Discard, label: label, total: total, nextDrawAt: time.Now().Add(redrawInterval)}
	if isTerminal(c.err) {
		p.output = c.err
	}
	return p
}

func (p *progressBar) addStep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.completed++
	p.drawBar()
}

// setProgress sets both counts, for work that tracks its own steps.
func (p *progressBar) setProgress(completed, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.completed, p.total = completed, total
	p.drawBar()
}

// clearLine erases the bar until its next step.
func (p *progressBar) clearLine() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible {
		fmt.Fprint(p.output, "\r\x1b[K")
	}
	p.visible = false
}

func (p *progressBar) drawBar() {
	now := time.Now()
	if now.Before(p.nextDrawAt) || p.total <= 0 {
		return
	}
	p.nextDrawAt, p.visible = now.Add(redrawInterval), true
	filledWidth := barWidth * min(p.completed, p.total) / p.total
	fmt.Fprintf(p.output, "\r\x1b[K%s %s%s %d/%d", p.label, strings.Repeat("█", filledWidth), strings.Repeat("░", barWidth-filledWidth), p.completed, p.total)
}
