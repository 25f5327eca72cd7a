package apiserver

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/component-base/metrics/legacyregistry"
)

var controllerFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "mlplane_controller_failures_total", Help: "How often a kind's controller has failed and been restarted, as when its cache cannot sync.",
}, []string{"kind"})

func (s *server) exportMetrics() {
	gauge := func(name, help string, value func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	flag := func(name, help string, isSet func() bool) prometheus.Collector {
		return gauge(name, help, func() float64 {
			if isSet() {
				return 1
			}
			return 0
		})
	}
	if s.backend.replica != nil {
		legacyregistry.RawMustRegister(s.backend.replica)
	}
	if s.backend.embedded != nil {
		legacyregistry.RawMustRegister(
			gauge("mlplane_store_size_bytes", "Size of the embedded etcd's database.", func() float64 { return float64(s.backend.databaseSize()) }),
			gauge("mlplane_store_quota_bytes", "Size of the embedded etcd's database at which writes are rejected.", s.options.storage.quota.AsApproximateFloat64),
		)
	}
	legacyregistry.RawMustRegister(
		controllerFailures, s.holds,
		flag("mlplane_controllers_running", "1 on the replica that runs the controllers, while they are not paused.",
			func() bool { return s.runningGroups.Load() > 0 }),
		flag("mlplane_store_withheld", "1 while requests for objects return 503: the store is not the cluster's, or a CRD migration or uninstall is in progress.",
			s.isFenced),
		flag("mlplane_store_full", "1 while the embedded etcd rejects writes for lack of space.",
			func() bool { return s.backend.embedded != nil && s.backend.embedded.IsFull() }),
		gauge("mlplane_certificate_expiry_timestamp_seconds", "When the serving certificate expires, unless it is renewed.",
			func() float64 { return float64(s.issuer.Expiry().Unix()) }),
	)
}
