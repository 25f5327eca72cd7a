package kfdef

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// caches holds the state that is kept between the reconciles of each KfDef.
type caches struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*cache
}

// cache belongs to one generation of one KfDef, except for its kustomize results (renders), which check their own inputs.
type cache struct {
	uid        types.UID
	generation int64
	renders    kfdef.Cache
	applied    apply.Cache
	// failingSince is the time of the last progress, while there are problems.
	failingSince time.Time
	cancel       context.CancelFunc
}

// retryDelay grows with the time since the last progress, and not with the number of reconciles, since any event starts one.
func (m *cache) retryDelay(progressed bool) time.Duration {
	if progressed || m.failingSince.IsZero() {
		m.failingSince = time.Now()
	}
	return min(maxRetryDelay, max(minRetryDelay, time.Since(m.failingSince)/2))
}

// begin returns a KfDef's cache, and records how to cancel the reconcile that uses it.
func (c *caches) begin(object *kfdefv1.KfDef, cancel context.CancelFunc) *cache {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := client.ObjectKeyFromObject(object)
	m := c.byName[name]
	if m == nil || m.uid != object.UID {
		m = &cache{uid: object.UID}
		c.byName[name] = m
	}
	if m.generation != object.Generation {
		m.generation, m.applied, m.failingSince = object.Generation, apply.Cache{}, time.Time{}
	}
	m.cancel = cancel
	return m
}

func (c *caches) interrupt(object client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A reconcile reads from the API server, so it may be ahead of this event. A deletion also increments the generation.
	if m := c.byName[client.ObjectKeyFromObject(object)]; m != nil && m.generation < object.GetGeneration() {
		m.cancel()
	}
}

func (c *caches) forget(name types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byName, name)
}
