// Package fence decides whether the store can be trusted.
//
// The garbage collector deletes the children of an owner whose GET returns 404. So while the store may be
// the wrong one, or incomplete, it is fenced: requests for objects return 503 and the controllers are stopped.
package fence

import (
	"context"
	"sync"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Fence blocks the requests and controllers of one API group. It is safe for concurrent use.
type Fence struct {
	mu         sync.RWMutex
	reason     string
	allowReads bool
	disabled   bool
	changed    chan struct{}
	// working is held while the work of WhileUnblocked runs.
	working sync.Mutex
}

// New returns a fence that blocks for the given reason, or does not block if the reason is empty.
func New(reason string) *Fence {
	return &Fence{reason: reason, changed: make(chan struct{})}
}

// Reason returns why a read or a write is blocked. It is empty if the request may proceed.
func (f *Fence) Reason(isRead bool) string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if isRead && f.allowReads {
		return ""
	}
	return f.reason
}

// Unblock lets requests and work proceed.
func (f *Fence) Unblock() { f.set("", false) }

// Block rejects further requests, and returns once the work of WhileUnblocked has stopped.
func (f *Fence) Block(reason string) { f.block(reason, false) }

// Disable is Block, and also makes the host cluster's discovery of the group fail until Unblock. It is for a cause that may last:
// the quota controller and the garbage collector wait for every kind that they can discover but not list.
func (f *Fence) Disable(reason string) {
	f.Block(reason)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disabled = f.reason != ""
}

// Disabled reports whether Disable was called since the last Unblock.
func (f *Fence) Disabled() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.disabled
}

// BlockWrites is Block for a store that is trusted but must not change: reads are still served.
func (f *Fence) BlockWrites(reason string) { f.block(reason, true) }

func (f *Fence) block(reason string, allowReads bool) {
	f.set(reason, allowReads)
	f.working.Lock()
	defer f.working.Unlock()
}

func (f *Fence) set(reason string, allowReads bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if (reason == "") != (f.reason == "") {
		close(f.changed)
		f.changed = make(chan struct{})
	}
	f.reason, f.allowReads = reason, allowReads
	f.disabled = f.disabled && reason != "" && !allowReads
}

func (f *Fence) state() (reason string, changed <-chan struct{}) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.reason, f.changed
}

// WhileUnblocked starts work each time the fence is unblocked, and cancels it each time the fence is blocked.
// It returns when ctx is canceled or work fails.
func (f *Fence) WhileUnblocked(ctx context.Context, work func(context.Context) error) error {
	for ctx.Err() == nil {
		changed, err := f.workIfUnblocked(ctx, work)
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (f *Fence) workIfUnblocked(ctx context.Context, work func(context.Context) error) (<-chan struct{}, error) {
	f.working.Lock()
	defer f.working.Unlock()
	reason, changed := f.state()
	if reason != "" {
		return changed, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	// Work that was interrupted has not failed.
	if err := work(ctx); ctx.Err() == nil {
		return changed, err
	}
	return changed, nil
}

// Set holds the fence of each API group, by the group's name.
type Set map[string]*Fence

// NewSet returns fences that block for the given reason, or do not block if the reason is empty.
func NewSet(groups []genericregistry.Group, reason string) Set {
	fences := Set{}
	for _, group := range groups {
		fences[group.Name] = New(reason)
	}
	return fences
}

// Each calls one of Fence's methods, such as Block, on every fence.
func (s Set) Each(method func(*Fence, string), reason string) {
	for _, fence := range s {
		method(fence, reason)
	}
}

// Count returns for how many fences test is true.
func (s Set) Count(test func(*Fence) bool) (count int) {
	for _, fence := range s {
		if test(fence) {
			count++
		}
	}
	return count
}
