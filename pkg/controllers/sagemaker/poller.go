package sagemaker

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
)

// listPause is how long a scope (an account and region) is not listed after listing was denied, or took more calls than describing.
const listPause = 10 * time.Minute

// inputsTimeout keeps a host cluster that does not respond from delaying the polls of AWS.
const inputsTimeout = 10 * time.Second

// pollsPerDriftCheck keeps drift checks, which read a variant's autoscaling in up to four calls, at one call for each poll or less.
const pollsPerDriftCheck = 4

// Poller enqueues the objects whose resources have changed, with one list for each account and region.
type Poller struct {
	list  lifecycle.Lister
	clock clock.PassiveClock

	mu      sync.Mutex
	watches map[client.ObjectKey]watcher
	scopes  map[sagemaker.Scope]*scopeState
}

// watcher is an object whose SageMaker resource is polled. It is not a Kubernetes watch.
type watcher struct {
	lifecycle.Watch
	key        client.ObjectKey
	session    *sagemaker.Session
	described  time.Time
	driftCheck driftCheckState
}

// driftCheckState passes between the poller and a reconcile.
type driftCheckState struct {
	requested bool
	// last is when the poller last requested a drift check.
	last time.Time
}

type scopeState struct {
	// polling is held during a poll, and guards the rest.
	polling sync.Mutex
	// Until listPausedUntil, each resource is described instead of listed, if there are no more than maxWatchersWhilePaused watchers.
	listPausedUntil        time.Time
	maxWatchersWhilePaused int
	polls                  int
}

// NewPoller returns a Poller with no watches.
func NewPoller(list lifecycle.Lister, clock clock.PassiveClock) *Poller {
	return &Poller{list: list, clock: clock, watches: map[client.ObjectKey]watcher{}, scopes: map[sagemaker.Scope]*scopeState{}}
}

// Watch enqueues an object once its resource has another fingerprint, which summarizes the fields that a List call returns.
func (p *Poller) Watch(key client.ObjectKey, session *sagemaker.Session, watch lifecycle.Watch, lastDriftCheck time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[key] = watcher{watch, key, session, p.clock.Now(), driftCheckState{last: lastDriftCheck}}
	if p.scopes[session.Scope] == nil {
		p.scopes[session.Scope] = &scopeState{}
	}
}

// unwatch ends an object's watch, and returns the state of its drift check.
func (p *Poller) unwatch(key client.ObjectKey) driftCheckState {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.watches[key].driftCheck
	delete(p.watches, key)
	return state
}

// Poll checks all scopes concurrently, except those that an earlier Poll is still checking.
func (p *Poller) Poll(ctx context.Context, enqueue func(client.ObjectKey)) {
	p.mu.Lock()
	groups := map[*scopeState][]watcher{}
	for _, w := range p.watches {
		scope := p.scopes[w.session.Scope]
		groups[scope] = append(groups[scope], w)
	}
	p.mu.Unlock()

	var polls sync.WaitGroup
	for scope, watchers := range groups {
		if scope.polling.TryLock() {
			polls.Go(func() {
				defer scope.polling.Unlock()
				if scope.polls++; scope.polls%pollsPerDriftCheck == 0 {
					p.requestDriftCheck(watchers, enqueue)
				}
				// AsPoll gives the calls a low priority in the client-side rate limiter.
				for _, w := range p.changed(sagemaker.AsPoll(ctx), scope, watchers) {
					enqueue(w.key)
				}
				checkInputs(ctx, watchers, enqueue)
			})
		}
	}
	polls.Wait()
}

// checkInputs enqueues the objects for which something that they depend on outside AWS has changed.
func checkInputs(ctx context.Context, watchers []watcher, enqueue func(client.ObjectKey)) {
	ctx, cancel := context.WithTimeout(ctx, inputsTimeout)
	defer cancel()
	for _, w := range watchers {
		if w.InputsChanged != nil && w.InputsChanged(ctx) {
			enqueue(w.key)
		}
	}
}

// requestDriftCheck enqueues the one object whose drift check is oldest, so the cost of drift checks does not grow with the number of objects.
func (p *Poller) requestDriftCheck(watchers []watcher, enqueue func(client.ObjectKey)) {
	candidates := slices.DeleteFunc(slices.Clone(watchers), func(w watcher) bool { return !w.NeedsDriftCheck })
	if len(candidates) == 0 {
		return
	}
	key := slices.MinFunc(candidates, func(a, b watcher) int { return a.driftCheck.last.Compare(b.driftCheck.last) }).key
	p.mu.Lock()
	if w, watched := p.watches[key]; watched {
		w.driftCheck = driftCheckState{requested: true, last: p.clock.Now()}
		p.watches[key] = w
	}
	p.mu.Unlock()
	enqueue(key)
}

// changed returns the watchers to describe.
func (p *Poller) changed(ctx context.Context, scope *scopeState, watchers []watcher) []watcher {
	now := p.clock.Now()
	if len(watchers) == 1 || now.Before(scope.listPausedUntil) && len(watchers) <= scope.maxWatchersWhilePaused {
		return watchers
	}
	slices.SortFunc(watchers, func(a, b watcher) int { return a.described.Compare(b.described) })
	fingerprints, complete, err := p.fingerprints(ctx, watchers)
	switch reason := sagemaker.ReasonOf(err); {
	case reason == sagemaker.Throttled || reason == sagemaker.RateLimited:
		// Describing everything would make that worse.
		return watchers[:1]
	case err != nil:
		if !reason.IsRetryable() {
			scope.listPausedUntil, scope.maxWatchersWhilePaused = now.Add(listPause), math.MaxInt
		}
		return watchers
	case !complete:
		scope.listPausedUntil, scope.maxWatchersWhilePaused = now.Add(listPause), 2*len(watchers)
	}
	// A list does not show every change, so a poll also describes the resource that was described longest ago, once heartbeatInterval has passed.
	var changed []watcher
	for i, w := range watchers {
		if fingerprints[w.Name] != w.Fingerprint || i == 0 && now.Sub(w.described) >= heartbeatInterval {
			changed = append(changed, w)
		}
	}
	return changed
}

// fingerprints lists until it has seen every watcher. It stops, with complete false, after as many calls as describing them would take.
func (p *Poller) fingerprints(ctx context.Context, watchers []watcher) (fingerprints map[string]string, complete bool, err error) {
	oldest := slices.MinFunc(watchers, func(a, b watcher) int { return a.Created.Compare(b.Created) })
	session := watchers[len(watchers)-1].session
	fingerprints = map[string]string{}
	var page lifecycle.Page
	for range watchers {
		if page, err = p.list(ctx, session, oldest.Created.Add(-time.Minute), page.Next); err != nil {
			return nil, false, err
		}
		maps.Copy(fingerprints, page.Fingerprints)
		if page.Next == nil || *page.Next == "" || !slices.ContainsFunc(watchers, func(w watcher) bool { return fingerprints[w.Name] == "" }) {
			return fingerprints, true, nil
		}
	}
	return fingerprints, false, nil
}
