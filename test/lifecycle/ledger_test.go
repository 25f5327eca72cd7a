package lifecycle_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// ledger has writers race to extend one object by compare-and-swap, and remembers what they were told.
//
// Each write appends a token of its own to an annotation. If a conflicting write were accepted, or an
// acknowledged one lost, an acknowledged token would be missing at the end.
type ledger struct {
	mu           sync.Mutex
	acknowledged []string
	conflicts    int

	stop    context.CancelFunc
	writers sync.WaitGroup
}

const ledgerKey = "example.com/ledger"

// startLedger runs two writers on each access.
func startLedger(t *testing.T, object *unstructured.Unstructured, accesses ...*harness.Access) *ledger {
	running, stop := context.WithCancel(ctx)
	l := &ledger{stop: stop}
	t.Cleanup(l.halt)
	for i, access := range slices.Concat(accesses, accesses) {
		l.writers.Go(func() {
			for n := 0; running.Err() == nil; n++ {
				l.write(running, access, object, fmt.Sprintf("%d.%d;", i, n))
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return l
}

func (l *ledger) write(ctx context.Context, access *harness.Access, object *unstructured.Unstructured, token string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	current := object.DeepCopy()
	if access.Client.Get(ctx, client.ObjectKeyFromObject(object), current) != nil {
		return
	}
	current.SetAnnotations(labels.Merge(current.GetAnnotations(), labels.Set{ledgerKey: current.GetAnnotations()[ledgerKey] + " " + token}))
	err := access.Client.Update(ctx, current)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.acknowledged = append(l.acknowledged, token)
	} else if apierrors.IsConflict(err) {
		l.conflicts++
	}
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

// awaitProgress waits for some more acknowledged writes.
func (l *ledger) awaitProgress(t *testing.T) {
	t.Helper()
	goal := l.count() + 20
	harness.Eventually(t, func() error {
		if have := l.count(); have < goal {
			return fmt.Errorf("%d of %d writes", have, goal)
		}
		return nil
	})
}

func (l *ledger) halt() {
	l.stop()
	l.writers.Wait()
}

// audit ends the writing, and checks the object against what was acknowledged.
func (l *ledger) audit(t *testing.T, access *harness.Access, object *unstructured.Unstructured) {
	t.Helper()
	l.halt()
	var tokens []string
	harness.Eventually(t, func() error {
		current, err := read(access, object)
		tokens = strings.Fields(current.GetAnnotations()[ledgerKey])
		return err
	})
	for _, token := range l.acknowledged {
		if !slices.Contains(tokens, token) {
			t.Errorf("the acknowledged write %s is lost", token)
		}
	}
	t.Logf("%d writes acknowledged, %d stored, %d refused as conflicts", len(l.acknowledged), len(tokens), l.conflicts)
}
