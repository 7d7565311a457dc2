// Package metrics exports a server's Prometheus metrics. No label value is user-controlled, so the number of series is
// bounded, and none identifies a user.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"roost/internal/llm"
)

// Config supplies the values that are read at each scrape.
type Config struct {
	Version                string
	OpenTurns, OpenStreams func() int
}

// Metrics counts one server's work since it started. It is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	requests, turns, calls, tokens *prometheus.CounterVec
	replyTime, turnTime, modelTime *prometheus.HistogramVec
}

// New returns metrics with a registry of their own.
func New(c Config) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	newCounter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	newHistogram := func(name, help string, buckets []float64, label string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	registerGauge := func(name, help string, labels prometheus.Labels, getValue func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(getValue()) })
	}
	registerGauge("roost_build_info", "Always 1.", prometheus.Labels{"version": c.Version}, func() int { return 1 })
	registerGauge("roost_open_turns", "Turns that are running or queued.", nil, c.OpenTurns)
	registerGauge("roost_open_streams", "Replies that are being streamed.", nil, c.OpenStreams)

	requestBuckets := []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 60}
	modelBuckets := []float64{.1, .5, 1, 2.5, 5, 10, 20, 40, 90, 300}
	return &Metrics{
		registry:  registry,
		requests:  newCounter("roost_http_requests_total", "Requests that have ended.", "route", "status"),
		replyTime: newHistogram("roost_http_reply_seconds", "Time until a reply began.", requestBuckets, "route"),
		turns:     newCounter("roost_turns_total", "Turns that have ended.", "outcome"),
		turnTime:  newHistogram("roost_turn_seconds", "Time from a message to the end of its turn.", modelBuckets, "outcome"),
		calls:     newCounter("roost_model_calls_total", "Model calls that have ended.", "provider", "purpose", "outcome"),
		modelTime: newHistogram("roost_model_call_seconds", "Time that a model call took.", modelBuckets, "provider"),
		tokens:    newCounter("roost_model_tokens_total", "Tokens, as providers report them.", "provider", "purpose", "kind"),
	}
}

// Handler serves the metrics, without authentication.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// RecordRequest counts a request by its route's pattern.
func (m *Metrics) RecordRequest(route string, status int, replyLatency time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.replyTime.WithLabelValues(route).Observe(replyLatency.Seconds())
}

// RecordTurn counts a turn by the type of its last event.
func (m *Metrics) RecordTurn(outcome string, duration time.Duration) {
	m.turns.WithLabelValues(outcome).Inc()
	m.turnTime.WithLabelValues(outcome).Observe(duration.Seconds())
}

// RecordModelCall counts a call. The model name is not a label, since agent authors control it.
func (m *Metrics) RecordModelCall(provider, purpose string, usage llm.Usage, duration time.Duration, err error) {
	outcome := "ok"
	if errors.Is(err, context.Canceled) {
		outcome = "cancelled"
	} else if err != nil {
		outcome = "error"
	}
	m.calls.WithLabelValues(provider, purpose, outcome).Inc()
	m.modelTime.WithLabelValues(provider).Observe(duration.Seconds())
	for kind, n := range map[string]int64{"prompt": usage.Prompt, "cached": usage.Cached, "completion": usage.Completion} {
		m.tokens.WithLabelValues(provider, purpose, kind).Add(float64(max(n, 0))) // a counter panics on a negative value
	}
}
