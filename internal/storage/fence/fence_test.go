package fence

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// A blocked fence rejects an API group's requests, and stops its controllers (the work).
func TestWorkRunsOnlyWhileUnblocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence := New("starting")
		var starts, running atomic.Int32
		go func() {
			_ = fence.WhileUnblocked(t.Context(), func(ctx context.Context) error {
				starts.Add(1)
				running.Add(1)
				defer running.Add(-1)
				<-ctx.Done()
				return ctx.Err()
			})
		}()
		expect := func(wantStarts, wantRunning int32, read, write string) {
			t.Helper()
			if starts.Load() != wantStarts || running.Load() != wantRunning || fence.Reason(true) != read || fence.Reason(false) != write {
				t.Fatalf("%d starts, %d running, reads %q, writes %q", starts.Load(), running.Load(), fence.Reason(true), fence.Reason(false))
			}
		}
		synctest.Wait()
		expect(0, 0, "starting", "starting")
		fence.Unblock()
		fence.Unblock()
		synctest.Wait()
		expect(1, 1, "", "")
		fence.Block("wrong store")
		expect(1, 0, "wrong store", "wrong store")
		fence.Unblock()
		synctest.Wait()
		fence.BlockWrites("leaving")
		expect(2, 0, "", "leaving")
	})
}

func TestFailedWorkIsReported(t *testing.T) {
	failure := errors.New("failure")
	if err := New("").WhileUnblocked(t.Context(), func(context.Context) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

// A disabled fence is a blocked one that also fails the API group's discovery.
func TestADisabledFenceStaysDisabledUntilItIsUnblocked(t *testing.T) {
	fence := New("starting")
	if fence.Disabled() {
		t.Error("a starting server would fail discovery")
	}
	fence.Disable("the migration has failed")
	if fence.Block("the migration is retried"); !fence.Disabled() {
		t.Error("a retry restored discovery")
	}
	if fence.Unblock(); fence.Disabled() {
		t.Error("discovery still fails")
	}
}
