package simulation

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"pgregory.net/rapid"

	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// fault is a failure that is injected into one call, to AWS or to the API server.
type fault string

const (
	noFault      fault = ""
	throttling   fault = "throttling"
	lostResponse fault = "lost response"
	staleRead    fault = "stale read"
	// A crash happens after a call to SageMaker has taken effect, or before a write to the API server has.
	crash fault = "crash"
)

var faults = []fault{throttling, lostResponse, staleRead, crash}

// injectFaults chooses a fault by the number of the call, and returns the calls so far. A call to the API server has no action.
func (w *fixture) injectFaults(at func(call int) fault) *[]emulator.Call {
	calls := new([]emulator.Call)
	next := func(call emulator.Call) fault {
		*calls = append(*calls, call)
		return at(len(*calls) - 1)
	}
	w.rejectionsExpected = true
	// The store is the fake API server.
	w.beforeStoreWrite = func() { w.crashed.Store(next(emulator.Call{}) == crash) }
	w.aws.Intercept(func(call emulator.Call) emulator.Fault {
		if w.crashed.Load() {
			return emulator.Fault{Error: emulator.Outage}
		}
		switch next(call) {
		case throttling:
			return emulator.Fault{Error: emulator.Throttling}
		case staleRead:
			return emulator.Fault{Lag: lifecycle.ReadLag - 2*time.Second}
		case crash:
			w.crashed.Store(true)
			fallthrough
		case lostResponse:
			return emulator.Fault{Error: emulator.Outage, Applied: true}
		default:
			return emulator.Fault{}
		}
	})
	return calls
}

// expectServes compares the real endpoint with the spec.
func (w *fixture) expectServes(d *deployment) {
	w.t.Helper()
	resources := w.aws.Resources()
	equal(w, len(resources.Endpoints), 1)
	equal(w, resources.Endpoints[0].EndpointStatus, "InService")
	want, got := map[string]string{}, map[string]string{}
	for _, variant := range d.Spec.ProductionVariants {
		model := d.Spec.Models[slices.IndexFunc(d.Spec.Models, func(m v1.Model) bool { return m.Name == variant.ModelName })]
		weight := int64(1)
		if variant.InitialVariantWeight != nil {
			weight = *variant.InitialVariantWeight
		}
		want[variant.VariantName] = fmt.Sprint(model.Containers[0].Image, " ", aws.ToInt64(variant.InitialInstanceCount), weight)
	}
	for _, variant := range resources.Endpoints[0].ProductionVariants {
		got[*variant.VariantName] = fmt.Sprint(*variant.DeployedImages[0].SpecifiedImage, " ", aws.ToInt32(variant.CurrentInstanceCount), *variant.CurrentWeight)
	}
	equal(w, got, want)
}

// checkReadyIsAccurate checks after every write that no object claims to be ready while SageMaker serves something else.
func (w *fixture) checkReadyIsAccurate(d *deployment) {
	seen, writes := d.DeepCopy(), 0
	w.afterReconcile = func() {
		if writes == w.storeWrites {
			return
		}
		writes = w.storeWrites
		if !w.refresh(seen) || seen.DeletionTimestamp != nil {
			return
		}
		if ready := condition.Find(seen.Status.Conditions, condition.Ready); ready != nil && ready.Status == "True" && ready.ObservedGeneration == seen.Generation {
			w.expectServes(seen)
		}
	}
}

// expectConverged compares a deployment with its spec, long after its last edit and fault.
func (w *fixture) expectConverged(d *deployment) {
	w.t.Helper()
	w.refresh(d)
	if d.Spec.Models[0].Containers[0].Image == brokenImage {
		equal(w, condition.IsTrue(d.Status.Conditions, condition.Stalled), true)
		return
	}
	w.expect(d, "True", "InService")
	// The numbers count models, endpoint configs and endpoints.
	w.expectResources(len(d.Spec.Models), 1, 1)
	want := map[string]string{v1.OwnerTag: "default/" + d.Name + "/" + string(d.UID)}
	for _, tag := range d.Spec.Tags {
		want[tag.Key] = *tag.Value
	}
	equal(w, w.aws.Tags(d.Status.EndpointARN), want)
	// The inventory lists the deployment's models and endpoint configs.
	for _, entry := range d.Status.Inventory {
		equal(w, w.aws.Tags(entry.ARN), want)
	}
}

// expectNoLeaksOrDuplicates checks that deleted objects have left nothing that costs money, and that no job or rollout was started twice.
func (w *fixture) expectNoLeaksOrDuplicates(d *deployment, j *job, rolloutsAskedFor int) {
	w.t.Helper()
	w.expectGone(d)
	w.expectGone(j)
	w.expectResources(0, 0, 0)
	for _, resources := range w.aws.Resources().Jobs {
		equal(w, resources.HyperParameterTuningEndTime != nil, true)
	}
	// A fleet is the set of instances that each of these endpoint calls starts.
	if jobs, fleets := w.applied("CreateHyperParameterTuningJob"), w.applied("CreateEndpoint")+w.applied("UpdateEndpoint"); jobs > 1 || fleets > rolloutsAskedFor {
		w.t.Fatalf("%d jobs were started, and %d fleets where %d were asked for", jobs, fleets, rolloutsAskedFor)
	}
}

// endlessJob runs longer than any test, so that a job that was not stopped is detected.
func (w *fixture) endlessJob() *job {
	j := w.job()
	j.Spec.HyperParameterTuningJobConfig.ResourceLimits = &v1.ResourceLimits{MaxNumberOfTrainingJobs: new(int64(500)), MaxParallelTrainingJobs: new(int64(1))}
	return j
}

// scenarios run the two objects from creation to deletion. Each returns the number of fleets that it asked for.
var scenarios = map[string]func(*fixture, *deployment, *job) int{
	"deleted at once": func(w *fixture, d *deployment, j *job) int {
		w.run(0)
		w.delete(j)
		w.delete(d)
		w.run(3 * transitionTime)
		return 1
	},
	"updated, rolled back, scaled and retagged": func(w *fixture, d *deployment, j *job) int {
		w.delete(j)
		w.run(transitionTime + 40*time.Second)
		for _, image := range []string{brokenImage, newImage} {
			w.setImage(d, image)
			w.run(transitionTime + 50*time.Second)
			w.expectConverged(d)
		}
		w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount, d.Spec.Tags = new(int64(2)), tags("a", "1") })
		w.run(transitionTime + 50*time.Second)
		w.expectConverged(d)
		w.delete(d)
		w.run(2 * transitionTime)
		return 3
	},
}

func TestEveryFaultAtEveryCall(t *testing.T) {
	for name, run := range scenarios {
		runWith := func(t *testing.T, kind fault, at int) []emulator.Call {
			w := newFixture(t)
			calls := w.injectFaults(func(call int) fault {
				if call == at {
					return kind
				}
				return noFault
			})
			d, j := w.deployment("basic"), w.endlessJob()
			w.create(d)
			w.create(j)
			w.checkReadyIsAccurate(d)
			w.expectNoLeaksOrDuplicates(d, j, run(w, d, j))
			return *calls
		}
		calls := runWith(t, noFault, 0)
		for at := range calls {
			for _, kind := range faultsFor(calls, at) {
				t.Run(fmt.Sprint(name, "/", at, "/", calls[at].Action, "/", kind), func(t *testing.T) { runWith(t, kind, at) })
			}
		}
	}
}

// faultsFor leaves out equivalent faults: a read whose response is lost is like a throttled one,
// a crash at a read like one at the next write, and a poll like the poll before it.
func faultsFor(calls []emulator.Call, at int) []fault {
	switch call := calls[at]; {
	case call.Action == "":
		return []fault{crash}
	case call.IsWrite():
		return []fault{throttling, lostResponse, crash}
	case at > 1 && at+1 < len(calls) && !calls[at-1].IsWrite() && !calls[at-2].IsWrite() && !calls[at+1].IsWrite():
		return nil
	}
	return []fault{throttling, staleRead}
}

var edits = map[string]func(spec *v1.HostingDeploymentSpec, n int64){
	"image": func(s *v1.HostingDeploymentSpec, n int64) {
		s.Models[0].Containers[0].Image = fmt.Sprint("registry.example/model:", n)
	},
	"break":    func(s *v1.HostingDeploymentSpec, _ int64) { s.Models[0].Containers[0].Image = brokenImage },
	"count":    func(s *v1.HostingDeploymentSpec, n int64) { s.ProductionVariants[n%2].InitialInstanceCount = &n },
	"weight":   func(s *v1.HostingDeploymentSpec, n int64) { s.ProductionVariants[0].InitialVariantWeight = &n },
	"redeploy": func(s *v1.HostingDeploymentSpec, n int64) { s.Redeploy = fmt.Sprint(n) },
	"retain":   func(s *v1.HostingDeploymentSpec, n int64) { s.RetainAllVariantProperties = new(n%2 == 0) },
	"tags":     func(s *v1.HostingDeploymentSpec, n int64) { s.Tags = tags(fmt.Sprint("key", n), "value") },
}

func TestRandomEditsAndFaultsNeverDuplicateOrLeak(t *testing.T) {
	pause := rapid.SampledFrom([]time.Duration{0, time.Second, 5 * time.Second, 25 * time.Second, transitionTime, transitionTime + 10*time.Second, 2 * transitionTime})
	rapid.Check(t, func(t *rapid.T) {
		w := newFixture(t)
		// The faults repeat, so that every call of a long run is exposed.
		schedule := rapid.SliceOfN(rapid.SampledFrom(append(make([]fault, 8), faults...)), 40, 80).Draw(t, "faults")
		faultsOff := false
		w.injectFaults(func(call int) fault {
			if faultsOff || call > 600 {
				return noFault
			}
			return schedule[call%len(schedule)]
		})
		d, j := w.deployment("canary"), w.endlessJob()
		w.create(d)
		w.create(j)
		w.checkReadyIsAccurate(d)
		changes := rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(edits))), 0, 10).Draw(t, "edits")
		for _, change := range changes {
			w.run(pause.Draw(t, "pause"))
			w.edit(d, func() { edits[change](&d.Spec, rapid.Int64Range(1, 3).Draw(t, "value")) })
		}
		w.run(pause.Draw(t, "pause"))
		w.delete(j)
		if rapid.Bool().Draw(t, "let it converge") {
			faultsOff = true
			w.run(8 * transitionTime)
			w.expectConverged(d)
			faultsOff = false
		}
		w.delete(d)
		w.run(3 * transitionTime)
		faultsOff = true
		w.run(4 * transitionTime)
		w.expectNoLeaksOrDuplicates(d, j, 1+len(changes))
	})
}
