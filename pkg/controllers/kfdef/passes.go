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

// passes holds what is kept between the passes of each KfDef.
type passes struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*memory
}

// memory belongs to one generation of one KfDef, except for its renders, which check their own inputs.
type memory struct {
	uid        types.UID
	generation int64
	renders    kfdef.Memory
	applied    apply.Memory
	// stuckSince is when the passes last got anywhere, if they have problems.
	stuckSince time.Time
	cancel     context.CancelFunc
}

// retryDelay grows with the time since the last progress, and not with the number of passes, which any event starts.
func (m *memory) retryDelay(progressed bool) time.Duration {
	if progressed || m.stuckSince.IsZero() {
		m.stuckSince = time.Now()
	}
	return min(lastRetry, max(firstRetry, time.Since(m.stuckSince)/2))
}

// begin returns a KfDef's memory, and notes how to cancel the pass that uses it.
func (p *passes) begin(object *kfdefv1.KfDef, cancel context.CancelFunc) *memory {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := client.ObjectKeyFromObject(object)
	m := p.byName[name]
	if m == nil || m.uid != object.UID {
		m = &memory{uid: object.UID}
		p.byName[name] = m
	}
	if m.generation != object.Generation {
		m.generation, m.applied, m.stuckSince = object.Generation, apply.Memory{}, time.Time{}
	}
	m.cancel = cancel
	return m
}

func (p *passes) interrupt(object client.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A pass reads past the cache, so it may be ahead of this event. Deletion, too, starts a generation.
	if m := p.byName[client.ObjectKeyFromObject(object)]; m != nil && m.generation < object.GetGeneration() {
		m.cancel()
	}
}

func (p *passes) forget(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byName, name)
}
