package bench

import (
	"net/http"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

const (
	// batch is how many objects one round takes through the lifecycle.
	batch    = 250
	watchers = 50

	comparisonHeadings = "Work\tCRD\tmlplane\tRatio\tDirect\tRatio"
)

// lifecycle lists the requests made for each object, in order. A step without a name only cleans up.
var lifecycle = []struct {
	name string
	do   func(jobs, int) error
	// repeats makes a round of a cheap request long enough for the clock that counts CPU time.
	repeats int
}{
	{"Create", jobs.create, 1},
	{"Get", jobs.get, 4},
	{"Status patch", func(j jobs, number int) error { return j.patchStatus(number, 4) }, 1},
	{"Server-side apply", jobs.apply, 1},
	{"Delete", jobs.remove, 1},
	{"Create, with a dry run", jobs.createWithOwnImage, 1},
	{"", jobs.remove, 1},
}

// costs is the CPU time of each backend.
type costs [direct + 1]time.Duration

func (c costs) print(row func(string, ...any), work string, count int) {
	ratio := func(backend int) float64 { return c[crd].Seconds() / c[backend].Seconds() }
	row("%s\t%.2f\t%.2f\t%.2f×\t%.2f\t%.2f×", work, milliseconds(c[crd], count), milliseconds(c[throughHost], count),
		ratio(throughHost), milliseconds(c[direct], count), ratio(direct))
}

// BenchmarkAgainstCRD gives the same work to the CRD and to mlplane, with each kind of store.
func BenchmarkAgainstCRD(b *testing.B) {
	for _, store := range []store{oneMember, threeMembers, externalEtcd} {
		b.Run(string(store), func(b *testing.B) {
			r := startComparison(b, store)
			namespace := r.cluster.Namespace(b)
			b.Run("administrator", func(b *testing.B) { r.compareRequests(b, r.cluster.Access, namespace) })
			if store == oneMember {
				b.Run("user", func(b *testing.B) { r.compareRequests(b, r.ordinaryUser(b, namespace), namespace) })
			}
			if store != externalEtcd {
				b.Run("watched", func(b *testing.B) { r.compareWatchedWrites(b, namespace) })
				b.Run("lists", r.compareLists)
			}
		})
	}
}

func (r fixture) compareRequests(b *testing.B, user *harness.Access, namespace string) {
	row := table(b, "CPU-ms per request, all processes", comparisonHeadings)
	for i, cost := range r.lifecycleCosts(b, r.backends(b, user, namespace)) {
		if lifecycle[i].name != "" {
			cost.print(row, lifecycle[i].name, *rounds*batch*lifecycle[i].repeats)
		}
	}
}

func (r fixture) compareWatchedWrites(b *testing.B, namespace string) {
	var cost costs
	backends := r.backends(b, r.cluster.Access, namespace)
	for round := range *rounds {
		for backend, jobs := range rotate(backends, round) {
			cost[backend] += r.watchedWrites(b, jobs)
		}
	}
	cost.print(table(b, "CPU-ms per write, until every watcher has it", comparisonHeadings), "Status patch, 50 watchers", *rounds*batch)
}

// lifecycleCosts measures the backends alternately, after one warm-up round. No name is used twice, which would favour caches.
func (r fixture) lifecycleCosts(b *testing.B, backends []jobs) []costs {
	all := make([]costs, len(lifecycle))
	for round := range *rounds + 1 {
		for i, step := range lifecycle {
			for backend, jobs := range rotate(backends, round) {
				first := (round*len(backends) + backend) * batch
				used := r.cost(b, func() {
					forEach(b, 0, batch*step.repeats, clients, func(i int) error { return step.do(jobs, first+i%batch) })
				})
				if round > 0 {
					all[i][backend] += used
				}
			}
		}
	}
	return all
}

func (r fixture) watchedWrites(b *testing.B, j jobs) time.Duration {
	forEach(b, 0, clients, clients, j.create)
	defer func() { harness.Check(b, j.send(http.MethodDelete, "", asJSON, nil)) }()
	received := j.watch(b, watchers, batch)
	return r.cost(b, func() {
		j.patchRepeatedly(b, batch)
		received()
	})
}
