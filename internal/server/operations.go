package server

import (
	"io"
	"log/slog"
	"time"

	"roost/internal/ops/metrics"
	"roost/internal/platform/logging"
)

// Operations configures logging, metrics and the audit log.
type Operations struct {
	LogFormat      string        `env:"ROOST_LOG_FORMAT" default:"text" enum:"text,json" help:"The log's format: text or json."`
	LogLevel       string        `env:"ROOST_LOG_LEVEL" default:"info" enum:"debug,info,warn,error" help:"Minimum log level: debug, info, warn or error."`
	AccessLog      bool          `env:"ROOST_ACCESS_LOG" help:"Log each request at the level info, rather than debug."`
	MetricsToken   string        `env:"ROOST_METRICS_TOKEN" help:"Serve /metrics to requests with this Bearer token."`
	AuditRetention time.Duration `env:"ROOST_AUDIT_RETENTION" default:"8760h" help:"Retention period of audit log entries."`
}

// NewLogger returns a logger that writes to w with LogFormat and LogLevel.
func (o Operations) NewLogger(w io.Writer) *slog.Logger {
	settings := logging.Settings{Format: o.LogFormat}
	_ = settings.Level.UnmarshalText([]byte(o.LogLevel)) // validated by the enum tag; empty means info
	return logging.New(w, settings)
}

// newMetrics runs before the services that it reads are built, because they receive its counters.
func (s *Server) newMetrics() *metrics.Metrics {
	return metrics.New(metrics.Config{
		Version:     Version(),
		OpenTurns:   func() int { return s.runner.CountActiveTurns() },
		OpenStreams: func() int { return s.API.OpenStreams() },
	})
}
