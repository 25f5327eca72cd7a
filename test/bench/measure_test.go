package bench

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/test/harness"
)

const mebibyte = 1 << 20

// cpuOf returns the CPU time, user and system, that the processes use together while work runs.
func cpuOf(b *testing.B, processes []int, work func()) time.Duration {
	used := func() (seconds float64) {
		for _, id := range processes {
			stat, err := process(b, id).Stat()
			harness.Check(b, err)
			seconds += stat.CPUTime()
		}
		return seconds
	}
	before := used()
	work()
	return time.Duration((used() - before) * float64(time.Second))
}

func process(b *testing.B, id int) procfs.Proc {
	found, err := procfs.NewProc(id)
	harness.Check(b, err)
	return found
}

// memoryOf returns a process's resident memory in MiB, and the part of it that no file backs.
func memoryOf(b *testing.B, id int) (resident, anonymous float64) {
	status, err := process(b, id).NewStatus()
	harness.Check(b, err)
	return float64(status.VmRSS) / mebibyte, float64(status.RssAnon) / mebibyte
}

var heapAlloc = regexp.MustCompile(`# HeapAlloc = (\d+)`)

// collectGarbage forces a garbage collection and returns the heap profile.
func collectGarbage(b *testing.B, server *harness.Access) rest.Result {
	return discovery.NewDiscoveryClientForConfigOrDie(server.Config).RESTClient().Get().
		AbsPath("/debug/pprof/heap").Param("gc", "1").Param("debug", "1").Do(b.Context())
}

// heapOf returns the bytes that an API server still holds after collecting its garbage.
func heapOf(b *testing.B, server *harness.Access) float64 {
	var profile []byte
	for range 2 { // Pools are emptied by the second collection.
		var err error
		profile, err = collectGarbage(b, server).Raw()
		harness.Check(b, err)
	}
	bytes, err := strconv.ParseFloat(string(heapAlloc.FindSubmatch(profile)[1]), 64)
	harness.Check(b, err)
	return bytes
}

// sumOf adds up the values of an API server's series that match a regular expression.
func sumOf(b *testing.B, server *harness.Access, series string) (sum float64) {
	metrics, err := server.Raw("/metrics")
	harness.Check(b, err)
	for _, match := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, err := strconv.ParseFloat(match[len(match)-1], 64)
		harness.Check(b, err)
		sum += value
	}
	return sum
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func milliseconds(total time.Duration, count int) float64 {
	return total.Seconds() * 1000 / float64(count)
}
