package recovery

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/etcd"
)

// Holds caches the store's holds on one replica, and changes them. A hold makes the controllers only observe
// an object after a restore, and releasing it lets them act again. Holds is safe for concurrent use.
type Holds struct {
	store *etcd.Client
	table etcd.Table
	// history has a record if a recovery has ever begun on this store.
	history etcd.Table
	kinds   []*genericregistry.Storage

	mu       sync.RWMutex
	byID     map[string]Hold
	revision int64
	// listeners are called with each hold that is released.
	listeners map[*func(Hold)]bool
}

// NewHolds returns an empty cache. Call Load before the first request is served, and then Run.
func NewHolds(store *etcd.Client, kinds []*genericregistry.Storage) *Holds {
	return &Holds{
		store: store, table: store.Table("recovery"), history: store.Table("recovery-history"), kinds: kinds,
		byID: map[string]Hold{}, listeners: map[*func(Hold)]bool{},
	}
}

// Get returns a hold from the cache.
func (h *Holds) Get(id string) (Hold, bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	hold, held := h.byID[id]
	return hold, held
}

// All returns the cached holds, sorted by ID.
func (h *Holds) All() []Hold {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.SortedFunc(maps.Values(h.byID), func(a, b Hold) int { return strings.Compare(a.ID, b.ID) })
}

// OnRelease calls listener with each hold that is released on any replica, until ctx ends. listener must not block or call Holds.
func (h *Holds) OnRelease(ctx context.Context, listener func(Hold)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners[&listener] = true
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.listeners, &listener)
	})
}

// Load brings the cache up to date.
func (h *Holds) Load(ctx context.Context) error {
	_, err := h.load(ctx)
	return err
}

func (h *Holds) load(ctx context.Context) (int64, error) {
	records, revision, err := h.table.List(ctx)
	if err != nil {
		return 0, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if revision < h.revision {
		return revision, nil
	}
	h.revision = revision
	for id := range h.byID {
		if records[id] == nil {
			h.applyLocked(id, nil)
		}
	}
	for id, record := range records {
		h.applyLocked(id, record)
	}
	return revision, nil
}

// Run keeps the cache up to date until ctx ends.
func (h *Holds) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		loaded, err := h.load(ctx)
		if err != nil {
			klog.V(1).InfoS("Could not load the recovery holds", "err", err)
			return
		}
		h.table.Watch(ctx, loaded, func(id string, record []byte, revision int64) {
			h.mu.Lock()
			defer h.mu.Unlock()
			if revision >= h.revision {
				h.revision = revision
				h.applyLocked(id, record)
			}
		})
	}, time.Second)
}

func (h *Holds) applyLocked(id string, record []byte) {
	if len(record) > 0 {
		h.byID[id] = decode(id, record)
	} else if released, held := h.byID[id]; held {
		delete(h.byID, id)
		for listener := range h.listeners {
			(*listener)(released)
		}
	}
}

// Update stores a new state and detail for a hold, unless it has been released.
func (h *Holds) Update(ctx context.Context, hold Hold) error {
	if cached, _ := h.Get(hold.ID); cached == hold {
		return nil
	}
	return h.table.Update(ctx, hold.ID, encode(hold))
}

// Replace stores some holds, and then deletes others.
func (h *Holds) Replace(ctx context.Context, removed, added []Hold) error {
	puts, deletes := map[string][]byte{}, map[string][]byte{}
	for _, hold := range added {
		puts[hold.ID] = encode(hold)
	}
	for _, hold := range removed {
		if puts[hold.ID] == nil {
			deletes[hold.ID] = nil
		}
	}
	if err := h.table.Write(ctx, puts); err != nil {
		return err
	}
	return h.table.Write(ctx, deletes)
}

var holdsMetric = prometheus.NewDesc("mlplane_recovery_holds", "Entries in the output of `mlplane recovery`, by state.", []string{"state"}, nil)

// Describe implements prometheus.Collector.
func (h *Holds) Describe(out chan<- *prometheus.Desc) { out <- holdsMetric }

// Collect implements prometheus.Collector.
func (h *Holds) Collect(out chan<- prometheus.Metric) {
	counts := map[State]float64{}
	for _, hold := range h.All() {
		counts[hold.State]++
	}
	for _, state := range states {
		out <- prometheus.MustNewConstMetric(holdsMetric, prometheus.GaugeValue, counts[state], string(state))
	}
}
