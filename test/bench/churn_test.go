package bench

import (
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

var churnFor = flag.Duration("churn", 30*time.Minute, "how long to run and delete jobs; etcd first compacts after 10 minutes")

const (
	// Every churnInterval, churnBatch jobs run to their end. The last churnKept stay stored, with their saved logs.
	churnInterval, churnBatch, churnKept = 5 * time.Second, 10, 500
	churnLogLines                        = 200
)

// BenchmarkChurn runs jobs on both kinds of embedded store at once, since it measures only their size.
func BenchmarkChurn(b *testing.B) {
	const periods = 10
	type subject struct {
		fixture
		jobs
		row func(string, ...any)
	}
	var subjects []subject
	for _, store := range []store{oneMember, threeMembers} {
		r := startFixture(b, store, harness.ServerOptions{})
		r.startKubelet(b, churnLogLines)
		subjects = append(subjects, subject{r, newJobs(b, r.cluster.Access, v2beta1.GroupName, r.cluster.Namespace(b)),
			table(b, "One replica under churn, with "+string(store), "After\tJobs run\tLive heap MiB\tResident MiB\tStore MiB")})
	}
	next, began, ticks := 0, time.Now(), time.Tick(churnInterval)
	for period := range time.Duration(periods) {
		for ; time.Since(began) < *churnFor*(period+1)/periods; next += churnBatch {
			<-ticks
			for _, s := range subjects {
				s.runBatch(b, s.jobs, next)
			}
		}
		for _, s := range subjects {
			// This fails unless the log of a deleted worker was saved.
			harness.Check(b, s.send(http.MethodGet, "/"+name(max(next-churnKept, 0))+"/log?attempt=1&worker=0", "*/*", nil))
			resident, _ := memoryOf(b, s.server.ID())
			s.row("%s\t%d\t%.0f\t%.0f\t%.0f", time.Since(began).Round(time.Second), next, heapOf(b, s.server.Access)/mebibyte, resident, s.storeMiB(b))
		}
	}
}

// runBatch takes jobs from their creation to their success, and deletes as many old ones.
func (r fixture) runBatch(b *testing.B, j jobs, first int) {
	forEach(b, first, first+churnBatch, clients, func(number int) error { return j.post(j.jobOnNode(number)) })
	pods := r.runPods(b, j.namespace, 2*churnBatch)
	r.awaitRunningJobs(b, j.namespace, churnBatch)
	for i, pod := range pods {
		if pod.Labels[v2beta1.JobRoleLabel] == "launcher" {
			harness.Check(b, r.setStatus(b, &pods[i], podSucceeded))
		}
	}
	r.awaitRunningJobs(b, j.namespace, 0)
	forEach(b, max(first-churnKept, 0), first+churnBatch-churnKept, clients, j.remove)
}
