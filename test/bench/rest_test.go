package bench

import (
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// writeRequests matches the request counters of MPIJobs and of the kinds that their controller writes.
const writeRequests = `apiserver_request_total\{.*resource="(mpijobs|pods|jobs|services|configmaps|secrets|events)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".*\}`

// BenchmarkAtRest measures running jobs with hang detection, whose launchers each print about a line a second.
func BenchmarkAtRest(b *testing.B) {
	// The period spans several reads of each log, and one of the Go runtime's periodic garbage collections.
	const count, step, period, linesPerRead = 1000, 250, 2 * time.Minute, 30
	r := startFixture(b, oneMember, harness.ServerOptions{})
	j, reads := newJobs(b, r.cluster.Access, v2beta1.GroupName, r.cluster.Namespace(b)), r.startKubelet(b, linesPerRead)
	for first := 0; first < count; first += step {
		forEach(b, first, first+step, clients, func(number int) error {
			job := j.jobOnNode(number)
			job.Spec.RunPolicy.ProgressPolicy = &v2beta1.ProgressPolicy{DeadlineSeconds: new(int32(600))}
			return j.post(job)
		})
		r.runPods(b, j.namespace, 2*step)
	}
	r.awaitRunningJobs(b, j.namespace, count)
	r.waitForIdle(b, time.Second)

	writes := func() float64 {
		return sumOf(b, r.cluster.Access, writeRequests) + sumOf(b, r.server.Access, writeRequests)
	}
	writesBefore, readsBefore := writes(), reads.Load()
	var ours time.Duration
	host := cpuOf(b, []int{r.cluster.ProcessID(b, "kube-apiserver")}, func() { ours = cpuOf(b, r.replicas, func() { time.Sleep(period) }) })
	table(b, "Running jobs with hang detection", "Jobs\tmlplane, % of a core\tkube-apiserver\tLog reads a second\tWrites\tWrites to start them")(
		"%d\t%.1f\t%.1f\t%.1f\t%.0f\t%.0f", count, 100*ours.Seconds()/period.Seconds(), 100*host.Seconds()/period.Seconds(),
		float64(reads.Load()-readsBefore)/period.Seconds(), writes()-writesBefore, writesBefore)
}
