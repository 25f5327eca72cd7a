package bench

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const (
	running = 100
	// growthRounds is small because one round on the larger server takes up to half a minute.
	growthRounds = 3
	// step is how many requests are made between two checks of the garbage collection count.
	step = 4 * clients
)

// populated is a store that holds a number of jobs, with a client that skips the host.
type populated struct {
	fixture
	jobs
	stored int
	// emptyHeap is the heap before any job was stored, in bytes.
	emptyHeap float64
}

// BenchmarkGrowth gives the same work, alternately, to a store with -objects and to one with ten times as many.
func BenchmarkGrowth(b *testing.B) {
	for _, store := range []store{oneMember, threeMembers} {
		b.Run(string(store), func(b *testing.B) { compareSizes(b, store) })
	}
}

func compareSizes(b *testing.B, store store) {
	memory := table(b, "One replica, just after filling", "Objects\tResident MiB\tOf these, not a file\tStore MiB")
	backends := [2]populated{populate(b, store, *objects, memory), populate(b, store, 10**objects, memory)}

	list := func(s populated, query string) func(int) error {
		return func(int) error { return s.send(http.MethodGet, query, asJSON, nil) }
	}
	row := table(b, "CPU-ms of all replicas per request, in the median round", fmt.Sprintf("Work\t%d stored\t%d stored\tRatio\tEach round", backends[0].stored, backends[1].stored))
	var heaps [2][]float64
	for _, work := range []struct {
		name    string
		prepare func(populated) func(number int) error
	}{
		{"The first page of 500", func(s populated) func(int) error { return list(s, "?limit=500") }},
		{"The second page", func(s populated) func(int) error { return list(s, "?limit=500&continue="+s.firstPage(b, 500).Continue) }},
		{"The first page, with a label selector", func(s populated) func(int) error { return list(s, "?limit=500&labelSelector=app=resnet") }},
		{"The 100 that are running", func(s populated) func(int) error { return list(s, "?limit=500&fieldSelector=status.state=Running") }},
		{"Create, status patch and delete", func(s populated) func(int) error {
			return func(number int) error {
				return errors.Join(s.create(s.stored+number), s.patchStatus(s.stored+number, 1), s.remove(s.stored+number))
			}
		}},
	} {
		for i, s := range backends {
			heaps[i] = append(heaps[i], (heapOf(b, s.server.Access)-s.emptyHeap)/mebibyte)
		}
		var samples [2][]float64
		for range growthRounds {
			for i, s := range backends {
				samples[i] = append(samples[i], milliseconds(s.measureOverGCCycles(b, work.prepare(s))))
			}
		}
		// k8s.io/apiserver compares its watch cache with etcd every five minutes, which would distort a mean.
		small, large := median(samples[0]), median(samples[1])
		row("%s\t%.2f\t%.2f\t%.2f×\t%.1f", work.name, small, large, large/small, samples)
	}

	// A reading includes whatever is allocated while its collection runs, which takes seconds on the larger heap.
	row = table(b, "Heap of one replica, in the median reading", "Objects\tMiB\tKiB each\tEach reading")
	for i, s := range backends {
		row("%d\t%.0f\t%.1f\t%.0f", s.stored, median(heaps[i]), median(heaps[i])*1024/float64(s.stored), heaps[i])
	}
}

func populate(b *testing.B, store store, stored int, row func(string, ...any)) populated {
	r := startFixture(b, store, harness.ServerOptions{Args: harness.WithoutControllers(), Env: []string{"GODEBUG=gctrace=1"}})
	j := newJobs(b, r.server.Access, v2beta1.GroupName, "default")
	empty := heapOf(b, r.server.Access)
	forEach(b, 0, stored, concurrentPosts, j.create)
	forEach(b, 0, running, clients, func(number int) error { return j.patchStatus(number, 1) })
	resident, anonymous := memoryOf(b, r.server.ID())
	row("%d\t%.0f\t%.0f\t%.0f", stored, resident, anonymous, r.storeMiB(b))
	return populated{r, j, stored, empty}
}

func (r fixture) storeMiB(b *testing.B) float64 {
	return sumOf(b, r.server.Access, "mlplane_store_size_bytes") / mebibyte
}

// measureOverGCCycles repeats a request from the end of one garbage collection to the end of another, for at least 5 s.
// One collection of the larger heap costs seconds, so a fixed number of requests would pay for it by chance.
func (s populated) measureOverGCCycles(b *testing.B, request func(number int) error) (used time.Duration, count int) {
	collections := func() int { return strings.Count(s.server.Log(), "\ngc ") }
	harness.Check(b, collectGarbage(b, s.server.Access).Error())
	used = cpuOf(b, s.replicas, func() {
		for began := time.Now(); time.Since(began) < 5*time.Second; {
			for before := collections(); collections() == before; count += step {
				forEach(b, count, count+step, clients, request)
			}
		}
	})
	return used, count
}
