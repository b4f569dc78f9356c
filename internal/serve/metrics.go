package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are the series of /metrics. No label takes its value from a request, so
// clients cannot make the number of series grow.
type metrics struct {
	http.Handler
	requests, sent, lookups, builds *prometheus.CounterVec
	requestTime                     *prometheus.HistogramVec
	buildTime                       prometheus.Histogram
}

func newMetrics(s *Server) *metrics {
	const prefix = "rtk_inject_"
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: []float64{.001, .01, .1, .5, 1, 5, 10, 30, 120, 600}}
	}
	gauge := func(name, help string, used slots) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(len(used)) })
	}
	gauge("requests_in_flight", "Requests being answered.", s.requests)
	gauge("builds_in_flight", "Twins being built.", s.builds.all.slots)
	return &metrics{
		Handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:    counter("requests_total", "Requests answered.", "route", "status"),
		sent:        counter("sent_bytes_total", "Bytes of reply bodies.", "route"),
		lookups:     counter("lookups_total", "Look-ups of tags and tag lists.", "result"),
		builds:      counter("builds_total", "Builds of twins.", "result"),
		requestTime: add.NewHistogramVec(histogram("request_duration_seconds", "Time to a reply's last byte."), []string{"route"}),
		buildTime:   add.NewHistogram(histogram("build_duration_seconds", "Time to build and store a twin.")),
	}
}

func (m *metrics) request(route string, status int, sent int64, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.sent.WithLabelValues(route).Add(float64(sent))
	m.requestTime.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) lookup(result string) { m.lookups.WithLabelValues(result).Inc() }

func (m *metrics) build(err error, took time.Duration) {
	result := "built"
	if err != nil {
		result = "failed"
	}
	m.builds.WithLabelValues(result).Inc()
	m.buildTime.Observe(took.Seconds())
}
