package mpi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/validation"
)

// Report sets the parts of the status that follow directly from the children: counts, usage, Running and Ready.
// writeErr is the error from applying the plan, if there was one.
func (j Job) Report(observed Observed, writeErr error, now time.Time) {
	j.countPods(observed)
	running := j.isRunning(observed)
	state := j.readiness(observed, running, writeErr, now)
	switch {
	case running:
		attempt := j.currentAttempt()
		attempt.RunningTime = cmp.Or(attempt.RunningTime, timestamp(now))
		condition.Remove(&j.Status.Conditions, v2beta1.JobRestarting)
		j.set(v2beta1.JobRunning, metav1.ConditionTrue, reasonRunning, j.statusMessage("is running"), now)
	case j.is(v2beta1.JobRunning):
		j.set(v2beta1.JobRunning, metav1.ConditionFalse, state.Reason, state.Message, now)
	}
	j.reportUsage(observed, running, now)
	j.reportProgress(observed, now)
	j.setReadiness(state, now)
}

// ReportNoCluster sets the status of a job on a server that runs without a Kubernetes cluster.
func (j Job) ReportNoCluster(now time.Time) {
	j.setReadiness(readiness.State{
		Level: readiness.Stalled, Reason: state.ReasonNoCluster,
		Message: "this server has no cluster to run pods in: start it with --kubeconfig or --in-cluster",
	}, now)
}

// ReportUnbuildable sets the status of a job from whose spec no pods can be built.
func (j Job) ReportUnbuildable(now time.Time) {
	errs := validation.ValidateMPIJob(j.MPIJob).Errors.ToAggregate()
	j.setReadiness(readiness.State{Level: readiness.Stalled, Reason: "InvalidSpec", Message: fmt.Sprint(errs)}, now)
}

func (j Job) setReadiness(state readiness.State, now time.Time) {
	j.Status.ObservedGeneration = j.Generation
	state.Message = sanitize(state.Message)
	readiness.Report(&j.Status.Conditions, state, j.Generation, now)
	// Some clients read only the last condition.
	if current := condition.Find(j.Status.Conditions, j.State()); current != nil {
		last := *current
		condition.Remove(&j.Status.Conditions, last.Type)
		j.Status.Conditions = append(j.Status.Conditions, last)
	}
}

// State is the type of the condition that best describes the job. It is empty until a controller has seen it.
func (j Job) State() string {
	for _, state := range []string{
		v2beta1.JobSucceeded, v2beta1.JobFailed, v2beta1.JobSuspended, v2beta1.JobRunning, v2beta1.JobRestarting, v2beta1.JobCreated,
	} {
		if j.is(state) {
			return state
		}
	}
	return ""
}

func (j Job) readyMessage() string { return readiness.Of(j.Status.Conditions).Message }

func (j Job) countPods(observed Observed) {
	counts, l := &j.Status.ReplicaStatuses, observed.launcher
	launcherSelector := j.roleLabels(roleLauncher).String()
	count := func(pods podList, phase corev1.PodPhase) int32 { return int32(pods.count(inPhase(phase))) }
	counts.Worker = &v2beta1.ReplicaStatus{}
	if !j.Finished() && !j.suspended() {
		counts.Worker = &v2beta1.ReplicaStatus{
			Active: count(observed.workers, corev1.PodRunning), Succeeded: count(observed.workers, corev1.PodSucceeded),
			Failed: count(observed.workers, corev1.PodFailed), Selector: j.WorkerSelector(),
		}
		// Setting the selector now saves a status write when the launcher appears.
		counts.Launcher = cmp.Or(counts.Launcher, &v2beta1.ReplicaStatus{Selector: launcherSelector})
	}
	// Workers that outlive their job or their attempt still hold GPUs, so the table and Kueue must see them.
	stillRuns := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	if j.Finished() {
		counts.Worker.Active = int32(observed.workers.count(stillRuns))
	}
	// The obsolete workers are those of an earlier attempt, and those beyond the desired number.
	if j.Finished() || j.suspended() {
		counts.Worker.Active += int32(observed.obsolete.count(func(pod *corev1.Pod) bool { return stillRuns(pod) && occupiesNode(pod) }))
	}
	// current is false if the launcher is absent or is being replaced. l.batch is its Job, or nil for a bare pod.
	if l.current {
		counts.Launcher = &v2beta1.ReplicaStatus{
			Active: count(l.pods, corev1.PodRunning), Failed: count(l.pods, corev1.PodFailed), Selector: launcherSelector,
		}
		if l.batch != nil {
			counts.Launcher.Failed = l.batch.Status.Failed
		}
	}
	if j.is(v2beta1.JobSucceeded) {
		counts.Launcher = cmp.Or(counts.Launcher, &v2beta1.ReplicaStatus{})
		counts.Launcher.Succeeded = 1
	}
	if counts.Launcher != nil && (!l.current || j.Finished() || j.suspended()) {
		counts.Launcher.Active = 0
	}
}

func (j Job) isRunning(observed Observed) bool {
	runs := func(pod *corev1.Pod) bool {
		return pod != nil && inPhase(corev1.PodRunning)(pod) && blockerOf(pod) == nil && !observed.Nodes.hasUnhealthyNode(pod) &&
			!hasExitedPermanently(pod, j.mainContainer(roleOf(pod)))
	}
	return !j.Finished() && !j.suspended() && runs(observed.launcher.live()) && observed.workers.count(runs) >= j.minReadyWorkers()
}

// readiness returns the state of the Ready condition. If several things block the job, it names the most actionable.
func (j Job) readiness(observed Observed, running bool, writeErr error, now time.Time) readiness.State {
	switch node := j.nodeBlocker(observed); {
	case j.is(v2beta1.JobSucceeded):
		return readiness.State{Level: readiness.Ready, Reason: reasonSucceeded, Message: "the launcher succeeded"}
	case j.is(v2beta1.JobFailed):
		failure := condition.Find(j.Status.Conditions, v2beta1.JobFailed)
		reason, _, _ := strings.Cut(failure.Reason, "/")
		return readiness.State{Level: readiness.Stalled, Reason: reason, Message: failure.Message}
	case writeErr != nil:
		return *writeErrorState(writeErr)
	case j.suspended():
		return readiness.State{Reason: reasonSuspended, Message: "suspended until spec.runPolicy.suspend is false"}
	case j.lacksExecClient():
		return readiness.State{Level: readiness.Stalled, Reason: "NoExecClient", Message: NoImageMessage}
	case node != nil:
		return *node
	case running:
		return readiness.State{Level: readiness.Ready, Reason: reasonRunning,
			Message: fmt.Sprintf("running with %d of %d workers", observed.workers.count(inPhase(corev1.PodRunning)), j.Workers())}
	default:
		return *cmp.Or(j.lostWorker(observed), j.workerBlocker(observed), j.launcherBlocker(observed), j.waiting(observed, now))
	}
}

// NoImageMessage says why a job with launchMode Exec cannot start on this server.
const NoImageMessage = "exec launch takes its client from mlplane's image, and the server was started without --image"

func (j Job) lostWorker(observed Observed) *readiness.State {
	for _, pod := range observed.workers {
		if pod == nil {
			continue
		}
		if end := j.terminationOf(v2beta1.RoleWorker, pod); end != nil {
			return &readiness.State{Reason: reasonWorkerLost, Message: end.String()}
		}
	}
	return nil
}

func (j Job) waiting(observed Observed, now time.Time) *readiness.State {
	state := &readiness.State{Reason: "WaitingForLauncher", Message: "waiting for the launcher to start"}
	// The orphans are launcher pods whose Job is gone.
	switch old, launcher := slices.Concat(observed.orphans, observed.obsolete), observed.launcher.live(); {
	case launcher != nil && hasExitedPermanently(launcher, j.mainContainer(v2beta1.RoleLauncher)):
		state.Message = "the launcher has exited; waiting for its pod's final status"
	case j.inBackoff(now):
		state = &readiness.State{Reason: "WaitingForBackoff", Message: "new pods are created at " + j.Status.Recovery.BackoffUntil.UTC().Format(time.RFC3339)}
	case len(old) > 0:
		state = &readiness.State{Reason: "WaitingForOldPods", Message: "waiting for earlier pods to terminate, such as " + old[0].Name}
	case !j.workersReady(observed):
		state = &readiness.State{Reason: "WaitingForWorkers", Message: fmt.Sprintf("%d of %d workers ready", j.readyWorkers(observed), j.Workers())}
	}
	if restart := condition.Find(j.Status.Conditions, v2beta1.JobRestarting); restart != nil {
		state.Message += ". " + restart.Message
	}
	return state
}
