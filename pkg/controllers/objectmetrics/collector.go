package objectmetrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/state"
)

const (
	// maxNamespaces bounds the values of the label namespace for each kind. Further namespaces share otherNamespaces.
	maxNamespaces = 200
	// otherNamespaces is not a valid namespace name.
	otherNamespaces = "_other"
	// retention is how long a namespace's series outlive its last object, so that their final values are scraped.
	retention = time.Hour
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace"}, labels...), nil)
}

var (
	// An attempt is one run of an MPIJob's pods. It is released if its pods are deleted because only some could be scheduled in time.
	gpus             = describe("mlplane_mpijob_gpus", "GPUs that the pods of MPIJobs hold on nodes, by the job's state.", "state")
	gpuSeconds       = describe("mlplane_mpijob_gpu_seconds_total", "GPU time that the pods of MPIJobs have held.")
	lostGPUSeconds   = describe("mlplane_mpijob_lost_gpu_seconds_total", "GPU time of the attempts that failed, were disrupted or were released.")
	queueSeconds     = describe("mlplane_mpijob_queue_seconds_total", "Time that MPIJobs have waited to run: suspended, backing off or starting.")
	longestWait      = describe("mlplane_mpijob_longest_wait_seconds", "How long the longest-waiting MPIJob has waited since it was created or last ran.")
	restarts         = describe("mlplane_mpijob_restarts_total", "Recoveries of MPIJobs, by cause.", "cause")
	instances        = describe("mlplane_endpoint_instances", "Instances behind the endpoints of HostingDeployments.")
	desiredInstances = describe("mlplane_endpoint_desired_instances", "Instances that SageMaker is to run for those endpoints.")
)

// collector exports the metrics of one kind.
type collector struct {
	kind    string
	objects *prometheus.Desc
	now     func() time.Time

	mu         sync.Mutex
	namespaces map[string]*namespace
	// byName is keyed like the informer's cache, which reports a replaced object as an update.
	byName map[types.NamespacedName]*tracked
}

// namespace is one value of the label namespace.
type namespace struct {
	totals
	objects    map[*tracked]bool
	emptySince time.Time
}

type tracked struct {
	*sample
	namespace *namespace
	// counted is the part of the job's totals that needs no more counting.
	counted totals
}

func newCollector(kind string, now func() time.Time) *collector {
	return &collector{
		kind: kind, now: now, namespaces: map[string]*namespace{}, byName: map[types.NamespacedName]*tracked{},
		objects: prometheus.NewDesc("mlplane_objects", "Stored objects, by the State column.", []string{"namespace", "state"}, prometheus.Labels{"kind": kind}),
	}
}

// observe records an object. existed is true if it was stored before the collector started.
func (c *collector) observe(s *sample, existed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
	object := c.byName[name]
	if object == nil {
		object = &tracked{sample: s, namespace: c.namespace(s.Namespace)}
		c.byName[name], object.namespace.objects[object] = object, true
	}
	if object.UID != s.UID {
		object.counted = totals{}
	}
	if object.sample = s; existed {
		// An earlier leader has counted this.
		object.counted = totalsOf(s, c.now())
	}
	object.namespace.addGrowth(&object.counted, totalsOf(s, c.now()))
}

func (c *collector) forget(s *sample) {
	c.observe(s, false)
	c.mu.Lock()
	defer c.mu.Unlock()
	name := types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
	object := c.byName[name]
	delete(c.byName, name)
	delete(object.namespace.objects, object)
	object.namespace.emptySince = c.now()
}

func (c *collector) namespace(name string) *namespace {
	if c.namespaces[name] == nil && len(c.namespaces) >= maxNamespaces {
		name = otherNamespaces
	}
	if c.namespaces[name] == nil {
		c.namespaces[name] = &namespace{objects: map[*tracked]bool{}}
	}
	return c.namespaces[name]
}

// Describe implements prometheus.Collector. One descriptor is enough to identify the collector in a registry.
func (c *collector) Describe(out chan<- *prometheus.Desc) { out <- c.objects }

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	for name, namespace := range c.namespaces {
		if len(namespace.objects) == 0 && now.Sub(namespace.emptySince) > retention {
			delete(c.namespaces, name)
			continue
		}
		c.collect(namespace, now, func(desc *prometheus.Desc, valueType prometheus.ValueType, value int64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, valueType, float64(value), append([]string{name}, labels...)...)
		})
	}
}

func (c *collector) collect(namespace *namespace, now time.Time, emit func(*prometheus.Desc, prometheus.ValueType, int64, ...string)) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	count, gpusByState := map[state.State]int64{}, map[state.State]int64{}
	var current, desired, longest int64
	for object := range namespace.objects {
		namespace.addGrowth(&object.counted, totalsOf(object.sample, now))
		count[object.state]++
		gpusByState[object.state] += object.usage.GPUs
		current, desired = current+object.instances, desired+object.desiredInstances
		longest = max(longest, object.usage.TotalQueueSeconds(now)-object.usage.QueueSeconds)
	}
	for state, objects := range count {
		emit(c.objects, gauge, objects, string(state))
	}
	switch c.kind {
	case kinds.MPIJob.Names.Kind:
		for state, value := range gpusByState {
			emit(gpus, gauge, value, string(state))
		}
		emit(longestWait, gauge, longest)
		emit(queueSeconds, counter, namespace.queueSeconds)
		emit(gpuSeconds, counter, namespace.gpuSeconds)
		emit(lostGPUSeconds, counter, namespace.lostGPUSeconds)
		for i, cause := range causes {
			emit(restarts, counter, namespace.restarts[i], cause)
		}
	case kinds.HostingDeployment.Names.Kind:
		emit(instances, gauge, current)
		emit(desiredInstances, gauge, desired)
	}
}
