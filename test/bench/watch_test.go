package bench

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// openWatch returns the events from now on.
func (j jobs) openWatch(b *testing.B) io.ReadCloser {
	events, err := j.open(b.Context(), http.MethodGet, "?watch=true&resourceVersion="+j.firstPage(b, 1).ResourceVersion, asJSON, nil)
	harness.Check(b, err)
	return events
}

// watch opens watches, and returns a function that waits until each has seen that many modifications.
func (j jobs) watch(b *testing.B, watches, modifications int) (received func()) {
	var readers errgroup.Group
	for range watches {
		events := j.openWatch(b)
		readers.Go(func() error {
			defer events.Close()
			lines, left := bufio.NewScanner(events), modifications
			for left > 0 && lines.Scan() {
				if bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"MODIFIED"`)) {
					left--
				}
			}
			if left > 0 {
				return errors.Join(errors.New("a watch ended early"), lines.Err())
			}
			return nil
		})
	}
	return func() { harness.Check(b, readers.Wait()) }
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
