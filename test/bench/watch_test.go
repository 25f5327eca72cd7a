package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// openWatch returns the events from now on.
func (j jobs) openWatch(b *testing.B) io.ReadCloser {
	events, err := j.watchFrom(b.Context(), j.firstPage(b, 1).ResourceVersion)
	harness.Check(b, err)
	return events
}

func (j jobs) watchFrom(ctx context.Context, resourceVersion string) (io.ReadCloser, error) {
	return j.open(ctx, http.MethodGet, "?watch=true&resourceVersion="+resourceVersion, asJSON, nil)
}

// watch opens watches, and returns a function that waits until each has seen that many modifications.
func (j jobs) watch(b *testing.B, watches, modifications int) (received func()) {
	var readers errgroup.Group
	for range watches {
		events := j.openWatch(b)
		readers.Go(func() error { return j.readModifications(b.Context(), events, modifications) })
	}
	return func() { harness.Check(b, readers.Wait()) }
}

// readModifications resumes a watch as an informer would, because a busy server drops the watchers that fall behind.
func (j jobs) readModifications(ctx context.Context, events io.ReadCloser, left int) error {
	defer events.Close()
	var last []byte
	for lines := bufio.NewScanner(events); left > 0 && lines.Scan(); {
		if bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"MODIFIED"`)) {
			last, left = append(last[:0], lines.Bytes()...), left-1
		}
	}
	if left == 0 {
		return nil
	}
	var event struct{ Object metav1.PartialObjectMetadata }
	if err := json.Unmarshal(last, &event); err != nil {
		return fmt.Errorf("a watch ended without a whole event: %w", err)
	}
	resumed, err := j.watchFrom(ctx, event.Object.ResourceVersion)
	if err != nil {
		return err
	}
	return j.readModifications(ctx, resumed, left)
}

// patchRepeatedly makes that many changes, with one client on each of the first jobs.
func (j jobs) patchRepeatedly(b *testing.B, changes int) {
	forEach(b, 0, clients, clients, func(number int) error {
		for change := number; change < changes; change += clients {
			if err := j.patchStatus(number, change+1); err != nil {
				return err
			}
		}
		return nil
	})
}

// BenchmarkOtherWatchers times a stream of writes until their watch events have arrived, with and without unrelated watchers.
func BenchmarkOtherWatchers(b *testing.B) {
	// The watch that is never read must be sent more than the connections can buffer.
	const idleWatches, changes = 500, 2500
	r := startFixture(b, oneMember, harness.ServerOptions{Args: harness.WithoutControllers()})
	j := newJobs(b, r.cluster.Access, v2beta1.GroupName, r.cluster.Namespace(b))
	elsewhere := j
	elsewhere.namespace = r.cluster.Namespace(b)

	timeWrites := func(others []io.ReadCloser) time.Duration {
		forEach(b, 0, clients, clients, j.create)
		received, start := j.watch(b, 1, changes), time.Now()
		j.patchRepeatedly(b, changes)
		received()
		took := time.Since(start)
		for _, events := range others {
			events.Close()
		}
		forEach(b, 0, clients, clients, j.remove)
		return took
	}
	var alone, crowded time.Duration
	for range *rounds {
		alone += timeWrites(nil)
		others := []io.ReadCloser{j.openWatch(b)}
		for range idleWatches {
			others = append(others, elsewhere.openWatch(b))
		}
		crowded += timeWrites(others)
	}
	row := table(b, "Elapsed ms per write, until its writer's watch has it", "Alone\tBeside 500 watches and a stalled one\tRatio")
	row("%.2f\t%.2f\t%.2f×", milliseconds(alone, *rounds*changes), milliseconds(crowded, *rounds*changes), crowded.Seconds()/alone.Seconds())
}
