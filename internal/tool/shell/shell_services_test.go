//go:build services

package shell

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/platform/sandbox"
)

func BenchmarkCall(b *testing.B) {
	s := newScope(b, sandbox.Config{})
	s.Nested = func(context.Context) (agent.Nested, error) { return agent.Nested{}, nil }
	for _, name := range []string{"AGENTS.md", "agent.json", ".env"} {
		if err := s.AgentDir.WriteFile(name, strings.NewReader("")); err != nil {
			b.Fatal(err)
		}
	}
	var durations []time.Duration
	for b.Loop() {
		start := time.Now()
		if actual := runCommand(b, s, "true").Output; actual != "[Exit code 0]" {
			b.Fatal(actual)
		}
		durations = append(durations, time.Since(start))
	}
	slices.Sort(durations)
	b.ReportMetric(durations[0].Seconds()*1000, "min-ms")
	b.ReportMetric(durations[len(durations)/2].Seconds()*1000, "median-ms")
}
