package bench

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

var churnFor = flag.Duration("churn", 30*time.Minute, "how long to create and delete; etcd first compacts after 10 minutes")

func standaloneJobs(b *testing.B) (*harness.Server, jobs) {
	server := harness.StartServer(b, harness.ServerOptions{Args: []string{"--controllers=none"}})
	return server, newJobs(b, server.Access, v2beta1.GroupName, "default")
}

// BenchmarkGrowth gives the same work, in turns, to a server with -objects and to one with ten times as many.
func BenchmarkGrowth(b *testing.B) {
	const running, lists = 100, 100
	type side struct {
		*harness.Server
		jobs
		stored int
	}
	var sides []side
	memory := table(b, "Memory", "Objects\tHeap MiB\tKiB each\tResident MiB\tOf these, not a file")
	for _, stored := range []int{*objects, 10 * *objects} {
		server, j := standaloneJobs(b)
		empty := heapOf(b, server.Access)
		each(b, 0, stored, posters, j.create)
		each(b, 0, running, clients, func(number int) error { return j.patchStatus(number, 1) })
		resident, anonymous := memoryOf(b, server.ID())
		heap := heapOf(b, server.Access) - empty
		memory("%d\t%.0f\t%.1f\t%.0f\t%.0f", stored, heap/mebibyte, heap/1024/float64(stored), resident, anonymous)
		sides = append(sides, side{server, j, stored})
	}
	list := func(query string) func(side, int) error {
		return func(s side, _ int) error { return s.send(http.MethodGet, query, asJSON, nil) }
	}
	row := table(b, "CPU-ms per request", fmt.Sprintf("Work\t%d stored\t%d stored\tRatio", sides[0].stored, sides[1].stored))
	for _, work := range []struct {
		name  string
		count int
		do    func(side, int) error
	}{
		// Together, and enough of them to span several collections of the larger heap.
		{"Create, status patch and delete", 8 * batch, func(s side, number int) error {
			return errors.Join(s.create(s.stored+number), s.patchStatus(s.stored+number, 1), s.remove(s.stored+number))
		}},
		{"A page of 500", lists, list("?limit=500")},
		{"The 100 that are running", lists, list("?limit=500&fieldSelector=status.state=Running")},
	} {
		var used [2]time.Duration
		for round := range *rounds {
			for i, s := range sides {
				used[i] += cpuOf(b, []int{s.ID()}, func() {
					each(b, round*work.count, (round+1)*work.count, clients, func(number int) error { return work.do(s, number) })
				})
			}
		}
		total := *rounds * work.count
		row("%s\t%.2f\t%.2f\t%.2f×", work.name, milliseconds(used[0], total), milliseconds(used[1], total), used[1].Seconds()/used[0].Seconds())
	}
}

// BenchmarkChurn keeps 1,000 jobs stored while it replaces 25 of them a second.
func BenchmarkChurn(b *testing.B) {
	const kept, perSecond, periods = 1000, 25, 10
	server, j := standaloneJobs(b)
	each(b, 0, kept, clients, j.create)
	row := table(b, "Memory under churn, at its highest in each period", "Until\tJobs replaced\tLive heap MiB, at its end\tResident MiB\tOf these, not a file")
	oldest, began, ticks := 0, time.Now(), time.Tick(time.Second)
	for period := range time.Duration(periods) {
		var resident, anonymous []float64
		for ; time.Since(began) < *churnFor*(period+1)/periods; oldest += perSecond {
			<-ticks
			each(b, oldest, oldest+perSecond, clients, func(number int) error { return errors.Join(j.create(number+kept), j.remove(number)) })
			all, own := memoryOf(b, server.ID())
			resident, anonymous = append(resident, all), append(anonymous, own)
		}
		row("%s\t%d\t%.0f\t%.0f\t%.0f", time.Since(began).Round(time.Minute), oldest,
			heapOf(b, server.Access)/mebibyte, slices.Max(resident), slices.Max(anonymous))
	}
}
