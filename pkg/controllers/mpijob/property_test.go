package mpijob

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// TestMain fixes the seed. The command line still overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "60", "rapid.nofailfile": "true"} {
		utilruntime.Must(flag.Set(name, value))
	}
	os.Exit(m.Run())
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func TestInvariantsHoldUnderEditsFailuresStaleCachesAndCrashes(t *testing.T) {
	outcomes := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newSimulation(pick(t, "version", "v2beta1", "v1", "v1alpha2"), pick[int32](t, "workers", 1, 2, 3), func(spec *v2beta1.MPIJobSpec) {
			spec.LauncherCreationPolicy = pick(t, "creation", v2beta1.LauncherCreationPolicyAtStartup, v2beta1.LauncherCreationPolicyWaitForWorkersReady)
			spec.MPIReplicaSpecs.Launcher.RestartPolicy = pick(t, "restart", v2beta1.RestartPolicyNever, v2beta1.RestartPolicyOnFailure)
			spec.MPIReplicaSpecs.Worker.RestartPolicy = pick(t, "workers' restart", "", v2beta1.RestartPolicyOnFailure)
			spec.RunPolicy = v2beta1.RunPolicy{
				CleanPodPolicy:          new(pick(t, "clean", v2beta1.CleanPodPolicyNone, v2beta1.CleanPodPolicyRunning, v2beta1.CleanPodPolicyAll)),
				BackoffLimit:            new(pick[int32](t, "backoff", 3, 0, 1)),
				TTLSecondsAfterFinished: pick(t, "ttl", nil, new(int32(0))),
				ActiveDeadlineSeconds:   pick(t, "deadline", nil, nil, new(int64(150))),
				FailurePolicy: pick(t, "failure", nil,
					&v2beta1.FailurePolicy{Action: v2beta1.FailureActionRestartGang}, &v2beta1.FailurePolicy{Action: v2beta1.FailureActionReplaceWorker},
					&v2beta1.FailurePolicy{Action: v2beta1.FailureActionRestartInPlace}),
			}
			if pick(t, "sidecars", false, true) {
				addSidecars(spec)
			}
		})
		w.options.RestartBackoff = pick(t, "restart backoff", 0, 5*time.Second)
		checker := &invariantChecker{simulation: w, started: sets.New[types.UID]()}
		actions := randomActions(w)
		actions[""] = checker.checkAlways
		actions["run smoothly"] = func(t *rapid.T) {
			for range pick(t, "steps", 1, 3, 6) {
				checker.step(t)
			}
		}
		t.Repeat(actions)
		checker.checkSteadyState(t)
		outcomes[w.job().State()]++
		checker.checkRetriesAreBounded(t)
	})
	t.Logf("final states: %v", outcomes)
	for _, state := range []string{v2beta1.JobRunning, v2beta1.JobSuspended, v2beta1.JobSucceeded, v2beta1.JobFailed} {
		if outcomes[state] == 0 {
			t.Errorf("no run ended as %s, so the test no longer covers that state", state)
		}
	}
}

func randomActions(w *simulation) map[string]func(*rapid.T) {
	onPod := func(role string, do func(*rapid.T, *corev1.Pod)) func(*rapid.T) {
		return func(t *rapid.T) {
			if pods := w.pods(role); len(pods) > 0 {
				do(t, pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")])
			}
		}
	}
	podEvent := func(t *rapid.T, pod *corev1.Pod) {
		code := pick[int32](t, "exit code", 0, 1, 137, 143)
		switch pick(t, "event", "advances", "exits", "exits", "node pressure", "own limit", "shutdown", "drain", "rejected", "deleted", "finalizer", "node dies") {
		case "advances":
			w.advance(pod)
		case "exits":
			w.exit(pod, code)
		case "node pressure":
			w.kill(pod, code, nodePressure)
		case "own limit":
			w.kill(pod, code, emptyDirLimit)
		case "shutdown":
			w.kill(pod, code, nodeShutdown)
		case "drain":
			w.evict(pod, code)
		case "rejected":
			w.rejectPod(pod)
		case "deleted":
			w.remove(pod)
		case "finalizer":
			w.stuck.Insert(pod.UID)
		case "node dies":
			// At most half of the nodes die, so the scheduler always has one.
			if node := pod.Spec.NodeName; node != "" && node < "node-4" && w.isNodeReady(node) {
				w.setNodeReady(node, corev1.ConditionUnknown)
			}
		}
	}
	reconcile := func(t *rapid.T) {
		if err := w.reconcile(pick(t, "writes before a crash", -1, -1, 0, 1, 2, 4)); err != nil && !errors.Is(err, errCrashed) {
			t.Fatalf("reconciling: %v", err)
		}
	}
	return map[string]func(*rapid.T){
		"reconcile": reconcile, "reconcile again": reconcile,
		"worker": onPod("worker", podEvent), "launcher": onPod("launcher", podEvent),
		"refresh one cache": func(t *rapid.T) { w.refresh(pick(t, "kind", "Pod", "Job", "ConfigMap", "Node")) },
		"host controllers":  func(t *rapid.T) { pick(t, "which", w.runJobController, w.collectGarbage)() },
		"edit": func(t *rapid.T) {
			w.edit(func(spec *v2beta1.MPIJobSpec) {
				roles := spec.MPIReplicaSpecs
				spec.RunPolicy.Suspend = new(pick(t, "suspend", false, false, false, true))
				roles.Worker.Replicas = new(pick(t, "workers", *roles.Worker.Replicas, 1, 2, 3))
				image := pick(t, "image", roles.Worker.Template.Spec.Containers[0].Image, "mpi:1", "mpi:2")
				roles.Worker.Template.Spec.Containers[0].Image, roles.Launcher.Template.Spec.Containers[0].Image = image, image
			})
		},
		"rare": func(t *rapid.T) {
			if pick(t, "what", "time passes", "the launcher Job is deleted") == "time passes" {
				w.now = w.now.Add(time.Minute)
			} else {
				clear(w.live["Job"])
			}
		},
	}
}

// invariantChecker holds the earlier state that the invariants refer to.
type invariantChecker struct {
	*simulation
	outcome string
	// started holds the launcher pods that were allowed to start mpirun, and the workers that existed, before the job finished.
	started sets.Set[types.UID]
}

func (w *invariantChecker) step(t *rapid.T) {
	if err := w.simulation.step(); err != nil {
		t.Fatalf("reconciling: %v", err)
	}
	w.checkAlways(t)
}

func (w *invariantChecker) checkAlways(t *rapid.T) {
	launchers := slices.DeleteFunc(w.pods("launcher"), func(pod *corev1.Pod) bool { return !isActive(pod) })
	if len(launchers) > 1 {
		t.Fatalf("two launchers: %s and %s", launchers[0].Name, launchers[1].Name)
	}
	launchers = slices.DeleteFunc(launchers, func(pod *corev1.Pod) bool { return !isAllowedToStart(pod) })
	job := w.job()
	if job.State() == v2beta1.JobSucceeded && !w.workFinished {
		t.Fatalf("the job succeeded, but its work never finished: %+v", job.Status)
	}
	for _, pod := range w.forceDeleted {
		if w.isNodeReady(pod.Spec.NodeName) || job.Spec.RunPolicy.FailurePolicy == nil {
			t.Fatalf("%s was force-deleted on a ready node, or without a failure policy", pod.Name)
		}
	}
	if job.Status.Attempt.Retries > *job.Spec.RunPolicy.BackoffLimit {
		t.Fatalf("%d retries, over the limit", job.Status.Attempt.Retries)
	}
	for _, pod := range slices.Concat(launchers, w.pods("worker")) {
		if w.outcome != "" && !w.started.Has(pod.UID) {
			t.Fatalf("%s was started after the job finished", pod.Name)
		}
		w.started.Insert(pod.UID)
	}
	outcome := ""
	if job.Finished() {
		outcome = fmt.Sprint(condition.Find(job.Status.Conditions, v2beta1.JobSucceeded), condition.Find(job.Status.Conditions, v2beta1.JobFailed), job.Status.CompletionTime)
	}
	if w.outcome != "" && outcome != w.outcome {
		t.Fatalf("the outcome changed from %s to %s", w.outcome, outcome)
	}
	w.outcome = outcome
}

func (w *invariantChecker) runForAnHour(t *rapid.T, afterStep func()) {
	if err := w.runFor(time.Hour, func() { afterStep(); w.checkAlways(t) }); err != nil {
		t.Fatalf("%v: %+v", err, w.job().Status)
	}
}

// checkSteadyState stops the failures, and checks what remains against the job's policy. Dead nodes stay dead, and finalizers stay.
func (w *invariantChecker) checkSteadyState(t *rapid.T) {
	w.runForAnHour(t, func() {})
	job, pods := w.job(), all[*corev1.Pod](w.fakeAPI)
	count := func(pods []*corev1.Pod, test func(*corev1.Pod) bool) int {
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !test(pod) }))
	}
	kept := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }
	active := func(pod *corev1.Pod) bool { return kept(pod) && isActive(pod) }
	onDeadNode := func(pod *corev1.Pod) bool { return isActive(pod) && !w.isNodeReady(pod.Spec.NodeName) }
	hasPolicy, workers, launchers := job.Spec.RunPolicy.FailurePolicy != nil, count(w.pods("worker"), active), count(w.pods("launcher"), active)
	ready := condition.Find(job.Status.Conditions, condition.Ready)
	var valid bool
	switch policy := *job.Spec.RunPolicy.CleanPodPolicy; {
	case hasPolicy && count(pods, func(pod *corev1.Pod) bool { return onDeadNode(pod) && (!job.Finished() || !kept(pod)) }) > 0:
	case job.Finished() && policy == v2beta1.CleanPodPolicyAll, !job.Finished() && *job.Spec.RunPolicy.Suspend:
		valid = count(pods, kept) == 0
	case job.Finished() && policy == v2beta1.CleanPodPolicyRunning:
		valid = workers+launchers == 0
	case job.Finished():
		valid = launchers == 0 && workers <= job.Workers()
	case count(pods, onDeadNode) > 0:
		valid = ready.Reason == "NodeNotReady"
	case count(pods, kept) < len(pods):
		// While a finalizer blocks it, a job has workers only if its launcher runs.
		valid = workers == 0 || slices.ContainsFunc(w.pods("launcher"), func(pod *corev1.Pod) bool { return active(pod) && isAllowedToStart(pod) })
	default:
		valid = launchers == 1 && len(w.pods("worker")) == job.Workers() && w.hasOneImage() &&
			(job.State() == v2beta1.JobRunning || ready.Reason == "WorkerLost")
	}
	if !valid {
		t.Fatalf("%d pods remain, with %d of %d workers and %d launchers active: %+v", len(pods), workers, job.Workers(), launchers, job.Status)
	}
}

// checkRetriesAreBounded evicts every launcher as soon as it runs. No such restart counts towards backoffLimit, but the job must still give up.
func (w *invariantChecker) checkRetriesAreBounded(t *rapid.T) {
	if w.job().State() != v2beta1.JobRunning || len(w.stuck) > 0 {
		return
	}
	for range 2 {
		w.runForAnHour(t, func() {
			for _, pod := range w.pods("launcher") {
				w.kill(pod, 0, nodeShutdown)
			}
		})
	}
	if job := w.job(); job.State() != v2beta1.JobFailed {
		t.Fatalf("the job is still being retried: %+v", job.Status)
	}
}

func (w *invariantChecker) hasOneImage() bool {
	image := w.job().Spec.MPIReplicaSpecs.Worker.Template.Spec.Containers[0].Image
	return !slices.ContainsFunc(all[*corev1.Pod](w.fakeAPI), func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != image })
}
