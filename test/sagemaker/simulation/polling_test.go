package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/mlplane/mlplane/test/emulator"
)

func (w *fixture) createEndpoints(name string, size int) []*deployment {
	w.t.Helper()
	deployments, example := make([]*deployment, size), w.deployment(name)
	for i := range deployments {
		deployments[i] = example.DeepCopy()
		deployments[i].Name = fmt.Sprint("endpoint-", i)
		w.create(deployments[i])
	}
	w.run(2 * transitionTime)
	for _, d := range deployments {
		w.expect(d, "True", "InService")
	}
	return deployments
}

// delayOfChange returns how long an endpoint's change of state takes to show.
func (w *fixture) delayOfChange(d *deployment) time.Duration {
	w.t.Helper()
	start := w.clock.Now()
	w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusOutOfService, "")
	for w.refresh(d) && d.Status.EndpointStatus == "InService" && w.clock.Since(start) < time.Hour {
		w.run(time.Second)
	}
	return w.clock.Since(start)
}

// idleCost counts calls and writes over simulated time, so its figures do not depend on the machine.
func idleCost(t T, example string, endpoints int) (callsPerMinute, writesPerMinute float64, delay time.Duration) {
	const minutes = 30
	w := newFixture(t)
	deployments := w.createEndpoints(example, endpoints)
	// storeWrites counts the controller's writes to the API server.
	writes := w.storeWrites
	calls := w.callsDuring(func() { w.run(minutes * time.Minute) })
	writes = w.storeWrites - writes
	for _, d := range deployments {
		before := d.Status.DeepCopy()
		w.refresh(d)
		if before.LastCheckTime = d.Status.LastCheckTime; !equality.Semantic.DeepEqual(before, &d.Status) {
			t.Errorf("the status of idle %s changed: %+v", d.Name, d.Status)
		}
	}
	return float64(len(calls)) / minutes, float64(writes) / minutes, w.delayOfChange(deployments[endpoints/2])
}

func TestHundredIdleEndpointsAreCheap(t *testing.T) {
	for example, maxWrites := range map[string]float64{"basic": 3, "autoscaled": 4} {
		calls, writes, delay := idleCost(t, example, 100)
		if calls > 10 || writes > maxWrites || delay > 30*time.Second {
			t.Errorf("%s: %.1f calls and %.1f status writes a minute, and a change showed after %s", example, calls, writes, delay)
		}
	}
}

func BenchmarkIdleEndpoints(b *testing.B) {
	for _, endpoints := range []int{1, 10, 100, 300} {
		b.Run(fmt.Sprint(endpoints), func(b *testing.B) {
			for b.Loop() {
				calls, writes, delay := idleCost(b, "autoscaled", endpoints)
				b.ReportMetric(calls, "calls/min")
				b.ReportMetric(writes, "writes/min")
				b.ReportMetric(delay.Seconds(), "s/change")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func countOf(calls []emulator.Call, action string) (count int) {
	for _, call := range calls {
		if call.Action == action {
			count++
		}
	}
	return count
}

func TestDeniedListingFallsBackToDescribing(t *testing.T) {
	w := newFixture(t)
	deployments := w.createEndpoints("basic", 3)
	w.fail("ListEndpoints", emulator.Denial)
	equal(w, countOf(w.callsDuring(func() { w.run(5 * time.Minute) }), "ListEndpoints"), 1)
	equal(w, w.delayOfChange(deployments[1]) <= 30*time.Second, true)
}

func TestFewEndpointsAmongManyAreDescribed(t *testing.T) {
	w := newFixture(t)
	deployments := w.createEndpoints("basic", 2)
	for i := range 250 {
		name := fmt.Sprint("foreign-", i)
		// A foreign endpoint is one that mlplane did not create.
		w.foreignEndpoint(name, name, name)
	}
	equal(w, countOf(w.callsDuring(func() { w.run(5 * time.Minute) }), "ListEndpoints"), 2)
	equal(w, w.delayOfChange(deployments[1]) <= 30*time.Second, true)
}

func TestRunningJobsAreDescribedOnlyWhenTheyChange(t *testing.T) {
	w := newFixture(t)
	for i := range 10 {
		j := w.job()
		j.Name = fmt.Sprint("job-", i)
		w.create(j)
	}
	w.run(transitionTime / 2)
	equal(w, countOf(w.callsDuring(func() { w.run(transitionTime / 3) }), "DescribeHyperParameterTuningJob"), 0)
	w.run(transitionTime / 3)
	j := w.job()
	j.Name = "job-7"
	w.expect(j, "False", "InProgress", "2 completed")
}
