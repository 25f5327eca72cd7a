package bench

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

const (
	running = 100
	// growthRounds are few, since a turn of the larger server takes up to half a minute.
	growthRounds = 3
	// step is how many requests are made between two looks at the collector.
	step = 4 * clients
)

// filled is a standalone server that holds a number of jobs.
type filled struct {
	*harness.Server
	jobs
	stored int
}

// BenchmarkGrowth gives the same work, in turns, to a server with -objects and to one with ten times as many.
func BenchmarkGrowth(b *testing.B) {
	memory := table(b, "Memory", "Objects\tHeap MiB\tKiB each\tResident MiB\tOf these, not a file")
	sides := [2]filled{fill(b, *objects, memory), fill(b, 10**objects, memory)}

	list := func(s filled, query string) func(int) error {
		return func(int) error { return s.send(http.MethodGet, query, asJSON, nil) }
	}
	row := table(b, "CPU-ms per request, in the median turn", fmt.Sprintf("Work\t%d stored\t%d stored\tRatio\tEach turn", sides[0].stored, sides[1].stored))
	for _, work := range []struct {
		name    string
		prepare func(filled) func(number int) error
	}{
		{"The first page of 500", func(s filled) func(int) error { return list(s, "?limit=500") }},
		{"The second page", func(s filled) func(int) error { return list(s, "?limit=500&continue="+s.firstPage(b, 500).Continue) }},
		{"The 100 that are running", func(s filled) func(int) error { return list(s, "?limit=500&fieldSelector=status.state=Running") }},
		{"Create, status patch and delete", func(s filled) func(int) error {
			return func(number int) error {
				return errors.Join(s.create(s.stored+number), s.patchStatus(s.stored+number, 1), s.remove(s.stored+number))
			}
		}},
	} {
		var turns [2][]float64
		for range growthRounds {
			for i, s := range sides {
				turns[i] = append(turns[i], milliseconds(s.wholeCollections(b, work.prepare(s))))
			}
		}
		// The library checks its cache against etcd every five minutes, which would fall to one row.
		small, large := median(turns[0]), median(turns[1])
		row("%s\t%.2f\t%.2f\t%.2f×\t%.1f", work.name, small, large, large/small, turns)
	}
}

func fill(b *testing.B, stored int, row func(string, ...any)) filled {
	server, j := standaloneJobs(b, "GODEBUG=gctrace=1")
	empty := heapOf(b, server.Access)
	each(b, 0, stored, posters, j.create)
	each(b, 0, running, clients, func(number int) error { return j.patchStatus(number, 1) })
	resident, anonymous := memoryOf(b, server.ID())
	heap := heapOf(b, server.Access) - empty
	row("%d\t%.0f\t%.1f\t%.0f\t%.0f", stored, heap/mebibyte, heap/1024/float64(stored), resident, anonymous)
	return filled{server, j, stored}
}

// wholeCollections repeats a request from the end of one garbage collection to the end of another, for at least 5 s.
// One collection of the larger heap costs seconds, so a fixed number of requests would pay for it by chance.
func (s filled) wholeCollections(b *testing.B, request func(number int) error) (used time.Duration, count int) {
	collections := func() int { return strings.Count(s.Log(), "\ngc ") }
	harness.Check(b, collectGarbage(b, s.Access).Error())
	used = cpuOf(b, []int{s.ID()}, func() {
		for began := time.Now(); time.Since(began) < 5*time.Second; {
			for before := collections(); collections() == before; count += step {
				each(b, count, count+step, clients, request)
			}
		}
	})
	return used, count
}
