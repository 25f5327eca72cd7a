package lifecycle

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
)

// listPause is how long a scope is not listed after listing has been refused, or has proved dearer than describing.
const listPause = 10 * time.Minute

// Watch is a resource as it was last described.
type Watch struct {
	Name    string
	Created time.Time
	// Mark sums up what a list shows of it.
	Mark string
}

// Page is one answer to a List call.
type Page struct {
	// Marks are by name.
	Marks map[string]string
	Next  *string
}

// Lister lists the resources that were created after a time.
type Lister func(ctx context.Context, session *sagemaker.Session, createdAfter time.Time, token *string) (Page, error)

// Poller wakes the objects whose resources have changed, with one list for each account and region.
type Poller struct {
	list  Lister
	clock clock.PassiveClock

	mu      sync.Mutex
	watches map[client.ObjectKey]watcher
	scopes  map[sagemaker.Scope]*scopeState
}

type watcher struct {
	Watch
	key       client.ObjectKey
	session   *sagemaker.Session
	described time.Time
}

type scopeState struct {
	// polling is held during a poll, and guards the rest.
	polling sync.Mutex
	// Until pausedUntil, the scope is described instead if it has no more than pausedFor watchers.
	pausedUntil time.Time
	pausedFor   int
}

// NewPoller watches nothing yet.
func NewPoller(list Lister, clock clock.PassiveClock) *Poller {
	return &Poller{list: list, clock: clock, watches: map[client.ObjectKey]watcher{}, scopes: map[sagemaker.Scope]*scopeState{}}
}

// Watch has an object woken when its resource no longer looks like this.
func (p *Poller) Watch(key client.ObjectKey, session *sagemaker.Session, watch Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[key] = watcher{watch, key, session, p.clock.Now()}
	if p.scopes[session.Scope] == nil {
		p.scopes[session.Scope] = &scopeState{}
	}
}

// Forget ends an object's watch.
func (p *Poller) Forget(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, key)
}

// Poll looks at all scopes at once, but for those that an earlier Poll is still waiting for.
func (p *Poller) Poll(ctx context.Context, wake func(client.ObjectKey)) {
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
				for _, w := range p.moved(sagemaker.AsPoll(ctx), scope, watchers) {
					wake(w.key)
				}
			})
		}
	}
	polls.Wait()
}

// moved returns the watchers to describe.
func (p *Poller) moved(ctx context.Context, scope *scopeState, watchers []watcher) []watcher {
	now := p.clock.Now()
	if len(watchers) == 1 || now.Before(scope.pausedUntil) && len(watchers) <= scope.pausedFor {
		return watchers
	}
	slices.SortFunc(watchers, func(a, b watcher) int { return a.described.Compare(b.described) })
	marks, complete, err := p.marks(ctx, watchers)
	switch fault := sagemaker.FaultOf(err); {
	case fault == sagemaker.Throttled || fault == sagemaker.Paced:
		// Describing everything would make that worse.
		return watchers[:1]
	case err != nil:
		if !fault.Passes() {
			scope.pausedUntil, scope.pausedFor = now.Add(listPause), math.MaxInt
		}
		return watchers
	case !complete:
		scope.pausedUntil, scope.pausedFor = now.Add(listPause), 2*len(watchers)
	}
	// A list does not show every change, so each poll also describes the one resource that has gone longest without.
	var moved []watcher
	for i, w := range watchers {
		if marks[w.Name] != w.Mark || i == 0 && now.Sub(w.described) >= heartbeat {
			moved = append(moved, w)
		}
	}
	return moved
}

// marks lists until it has seen every watcher. It gives up, with complete false, once describing them would have been as cheap.
func (p *Poller) marks(ctx context.Context, watchers []watcher) (marks map[string]string, complete bool, err error) {
	oldest := slices.MinFunc(watchers, func(a, b watcher) int { return a.Created.Compare(b.Created) })
	session := watchers[len(watchers)-1].session
	marks = map[string]string{}
	var page Page
	for range watchers {
		if page, err = p.list(ctx, session, oldest.Created.Add(-time.Minute), page.Next); err != nil {
			return nil, false, err
		}
		maps.Copy(marks, page.Marks)
		if page.Next == nil || *page.Next == "" || !slices.ContainsFunc(watchers, func(w watcher) bool { return marks[w.Name] == "" }) {
			return marks, true, nil
		}
	}
	return marks, false, nil
}
