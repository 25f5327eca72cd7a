package mpi

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// The reasons of the job's own conditions.
const (
	reasonCreated     = "MPIJobCreated"
	reasonRunning     = "MPIJobRunning"
	reasonRestarting  = "MPIJobRestarting"
	reasonSuspended   = "MPIJobSuspended"
	reasonResumed     = "MPIJobResumed"
	reasonSucceeded   = "MPIJobSucceeded"
	reasonFailed      = "MPIJobFailed"
	reasonEvicted     = "MPIJobEvicted"
	reasonWorkerLost  = "WorkerLost"
	reasonNoLauncher  = "LauncherNotStarted"
	reasonFailureRule = "FailurePolicyRule"
)

// Advance updates the status from an observation: it finishes the job, uses a retry or marks pods for replacement.
//
// It reports whether it made such a decision. A decision is final, so it must be based on an uncached observation,
// and be stored before any child is changed. The controller can then crash at any point.
func (j Job) Advance(observed Observed, now time.Time) (decided bool) {
	if j.Finished() {
		return false
	}
	// An attempt is one run of the job, between two restarts. Status.Attempt holds counters that increase to have pods replaced.
	before, attempt := j.Status.DeepCopy(), j.currentAttempt().Number
	if j.Status.ObservedGeneration == 0 && len(j.Status.History) == 0 {
		j.Status.Usage.QueuedSince = j.CreationTimestamp.DeepCopy()
	}
	j.followSuspension(now)
	j.evaluate(observed, now)
	return j.Finished() || before.Attempt != j.Status.Attempt || attempt != j.currentAttempt().Number ||
		!equality.Semantic.DeepEqual(before.LastWorkerLoss, j.Status.LastWorkerLoss) ||
		!equality.Semantic.DeepEqual(before.LastLauncherExit, j.Status.LastLauncherExit)
}

func (j Job) set(conditionType string, status metav1.ConditionStatus, reason, message string, now time.Time) {
	condition.Set(&j.Status.Conditions, condition.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: sanitize(message),
	}, now)
}

// statusMessage returns a message such as "MPIJob a/demo is running."
func (j Job) statusMessage(predicate string) string {
	return fmt.Sprintf("MPIJob %s/%s %s.", j.Namespace, j.Name, predicate)
}

func timestamp(now time.Time) *metav1.Time { return new(metav1.NewTime(now.Truncate(time.Second))) }

func (j Job) followSuspension(now time.Time) {
	j.set(v2beta1.JobCreated, metav1.ConditionTrue, reasonCreated, j.statusMessage("is created"), now)
	switch {
	case j.suspended():
		j.set(v2beta1.JobSuspended, metav1.ConditionTrue, reasonSuspended, "MPIJob suspended", now)
		j.set(v2beta1.JobRunning, metav1.ConditionFalse, reasonSuspended, "MPIJob suspended", now)
		condition.Remove(&j.Status.Conditions, v2beta1.JobRestarting)
	case j.is(v2beta1.JobSuspended):
		j.set(v2beta1.JobSuspended, metav1.ConditionFalse, reasonResumed, "MPIJob resumed", now)
		j.Status.StartTime = timestamp(now)
	case j.Status.StartTime == nil:
		j.Status.StartTime = timestamp(now)
	}
	switch {
	case j.suspended():
	case len(j.Status.History) == 0:
		// A job from an earlier release or another operator may have started long ago.
		j.startAttempt(j.Status.StartTime.Time)
	default:
		j.startAttempt(now)
	}
}

func (j Job) evaluate(observed Observed, now time.Time) {
	if end := j.launcherSuccess(observed); end != nil {
		j.Status.LastLauncherExit = end.exit
		j.endAttempt(v2beta1.AttemptSucceeded, end.exit, "", now)
		j.finish(v2beta1.JobSucceeded, reasonSucceeded, j.statusMessage("successfully completed"), now)
		if batch := observed.launcher.batch; batch != nil {
			j.Status.CompletionTime = cmp.Or(batch.Status.CompletionTime.DeepCopy(), j.Status.CompletionTime)
		}
		return
	}
	if j.suspended() {
		return
	}
	var crash *termination
	// current is false if the launcher is absent or is being replaced.
	if observed.launcher.current {
		crash = j.recordLauncherExit(observed.launcher)
	}
	if deadline, set := j.deadline(); set && !now.Before(deadline) {
		j.fail(batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline", now)
		return
	}
	launcherAttempt := j.Status.Attempt.Launcher
	// Workers come first, because the loss of a worker usually makes the launcher fail too.
	for _, step := range []func(){
		func() { j.evaluateWorkers(observed, crash != nil, now) },
		func() { j.evaluateLauncher(observed, crash, now) },
		func() { j.limitWaitForLauncher(observed, now) },
		func() { j.limitPartialPlacement(observed, now) },
	} {
		if step(); j.Finished() || launcherAttempt != j.Status.Attempt.Launcher {
			return
		}
	}
}

func (j Job) deadline() (time.Time, bool) {
	seconds := j.deadlineSeconds()
	if seconds == nil || j.Status.StartTime == nil {
		return time.Time{}, false
	}
	return j.Status.StartTime.Add(time.Duration(*seconds) * time.Second), true
}

func (j Job) limitWaitForLauncher(observed Observed, now time.Time) {
	// This counts the workers whose old ranks are not yet killed, because they too are waiting for a launcher pod.
	if j.Workers() == 0 || observed.workers.count(isReady) < j.minReadyWorkers() || !j.launcherBlocked(observed) || j.inBackoff(now) {
		j.Status.LauncherBlockedSince = nil
		return
	}
	j.Status.LauncherBlockedSince = cmp.Or(j.Status.LauncherBlockedSince, timestamp(now))
	if limit := j.Options.LauncherTimeout; limit > 0 && now.Sub(j.Status.LauncherBlockedSince.Time) >= limit {
		// Only the Ready condition records why a create was rejected.
		cause := j.readyMessage()
		j.fail(reasonNoLauncher, fmt.Sprintf("the workers waited %s for the launcher: %s", limit, cause), now)
	}
}

func (j Job) failBecause(end *termination, reason, message string, now time.Time) {
	j.endAttempt(end.failureOutcome(), end.exit, "", now)
	j.fail(reason, message, now)
}

func (j Job) fail(reason, message string, now time.Time) {
	j.endAttempt(v2beta1.AttemptFailed, &v2beta1.PodExit{Pod: j.LauncherName(), Reason: reason, Message: sanitize(message)}, "", now)
	j.finish(v2beta1.JobFailed, reason, message, now)
}

func (j Job) finish(outcome, reason, message string, now time.Time) {
	running := condition.Find(j.Status.Conditions, v2beta1.JobRunning)
	running = cmp.Or(running, &condition.Condition{Reason: reason, Message: message})
	j.set(v2beta1.JobRunning, metav1.ConditionFalse, running.Reason, running.Message, now)
	condition.Remove(&j.Status.Conditions, v2beta1.JobRestarting)
	j.set(outcome, metav1.ConditionTrue, reason, message, now)
	j.Status.CompletionTime = timestamp(now)
	j.Status.LauncherBlockedSince = nil
	j.resetPlacementTimer()
}
