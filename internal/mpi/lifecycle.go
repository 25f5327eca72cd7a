package mpi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/readiness"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// The reasons of the job's own conditions.
const (
	reasonCreated    = "MPIJobCreated"
	reasonRunning    = "MPIJobRunning"
	reasonRestarting = "MPIJobRestarting"
	reasonSuspended  = "MPIJobSuspended"
	reasonResumed    = "MPIJobResumed"
	reasonSucceeded  = "MPIJobSucceeded"
	reasonFailed     = "MPIJobFailed"
	reasonEvicted    = "MPIJobEvicted"
	reasonWorkerLost = "WorkerLost"
	reasonNoLauncher = "LauncherNotStarted"
)

// Advance moves the status on by what has happened: it finishes the job, spends a retry or retires pods.
//
// It reports whether it made such a decision. A decision cannot be taken back, so it must rest on a
// fresh observation, and be stored before any child is touched. That is what makes a crash harmless.
func (j Job) Advance(seen Observed, now time.Time) (decided bool) {
	if j.Finished() {
		return false
	}
	before := j.Status.DeepCopy()
	j.followSuspension(now)
	j.judge(seen, now)
	return j.Finished() || before.Attempt != j.Status.Attempt ||
		!equality.Semantic.DeepEqual(before.LastWorkerLoss, j.Status.LastWorkerLoss) ||
		!equality.Semantic.DeepEqual(before.LastLauncherExit, j.Status.LastLauncherExit)
}

func (j Job) set(conditionType string, status metav1.ConditionStatus, reason, message string, now time.Time) {
	condition.Set(&j.Status.Conditions, condition.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: readiness.Shorten(message),
	}, now)
}

// sentence words a message as in "MPIJob a/demo is running."
func (j Job) sentence(predicate string) string {
	return fmt.Sprintf("MPIJob %s/%s %s.", j.Namespace, j.Name, predicate)
}

func stamp(now time.Time) *metav1.Time { return new(metav1.NewTime(now.Truncate(time.Second))) }

func (j Job) followSuspension(now time.Time) {
	j.set(v2beta1.JobCreated, metav1.ConditionTrue, reasonCreated, j.sentence("is created"), now)
	switch {
	case j.suspended():
		j.set(v2beta1.JobSuspended, metav1.ConditionTrue, reasonSuspended, "MPIJob suspended", now)
		j.set(v2beta1.JobRunning, metav1.ConditionFalse, reasonSuspended, "MPIJob suspended", now)
		condition.Remove(&j.Status.Conditions, v2beta1.JobRestarting)
	case j.is(v2beta1.JobSuspended):
		j.set(v2beta1.JobSuspended, metav1.ConditionFalse, reasonResumed, "MPIJob resumed", now)
		j.Status.StartTime = stamp(now)
	case j.Status.StartTime == nil:
		j.Status.StartTime = stamp(now)
	}
}

func (j Job) judge(seen Observed, now time.Time) {
	if seen.launcher.succeeded() {
		j.recordLauncherExit(seen.launcher)
		j.finish(v2beta1.JobSucceeded, reasonSucceeded, j.sentence("successfully completed"), now)
		return
	}
	if j.suspended() {
		return
	}
	crashed := seen.launcher.current && j.recordLauncherExit(seen.launcher)
	if deadline, set := j.deadline(); set && !now.Before(deadline) {
		j.fail(batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline", now)
		return
	}
	// Workers come first: when one is lost, the launcher's failure is only the echo.
	launcherAttempt := j.Status.Attempt.Launcher
	j.judgeWorkers(seen, crashed, now)
	if !j.Finished() && launcherAttempt == j.Status.Attempt.Launcher && seen.launcher.current {
		j.judgeLauncher(seen, crashed, now)
	}
	if !j.Finished() && launcherAttempt == j.Status.Attempt.Launcher {
		j.limitWaitForLauncher(seen, now)
	}
}

func (j Job) deadline() (time.Time, bool) {
	seconds := j.deadlineSeconds()
	if seconds == nil || j.Status.StartTime == nil || *seconds > math.MaxInt64/int64(time.Second) {
		return time.Time{}, false
	}
	return j.Status.StartTime.Add(time.Duration(*seconds) * time.Second), true
}

func (j Job) judgeWorkers(seen Observed, crashed bool, now time.Time) {
	workers, inUse := seen.workers, &j.Status.Attempt.WorkersInUse
	*inUse = min(*inUse, int32(len(workers)))
	if seen.launcher.released() && workers.count(isLive) == len(workers) {
		*inUse = int32(len(workers))
	}
	if index := j.newLoss(seen); index >= 0 {
		j.Status.LastWorkerLoss = j.lossOf(index, workers[index])
		// The gap that this worker leaves is not another loss.
		*inUse = min(*inUse, int32(index))
		if j.failureAction() != "" {
			j.recoverFrom("worker "+describe(j.Status.LastWorkerLoss), isDisrupted(workers[index]), now)
			return
		}
	}
	if j.failureAction() != "" {
		return
	}
	ended := func(pod *corev1.Pod) bool { return pod != nil && hasEnded(pod) && pod.DeletionTimestamp == nil }
	evicted := func(pod *corev1.Pod) bool { return ended(pod) && pod.Status.Reason == podEvicted }
	if index := slices.IndexFunc(workers, evicted); index >= 0 {
		j.Status.LastWorkerLoss = j.lossOf(index, workers[index])
		j.fail(reasonEvicted, fmt.Sprintf("%d/%d workers are evicted: %s", workers.count(evicted), len(workers), describe(j.Status.LastWorkerLoss)), now)
	} else if index := slices.IndexFunc(workers, ended); index >= 0 && (crashed || !seen.launcher.released()) {
		// A running launcher may cope without the worker. A new one would wait for it in vain.
		j.fail(reasonWorkerLost, "worker "+describe(j.lossOf(index, workers[index])), now)
	}
}

// newLoss returns the index of a lost worker that is not on record, or -1.
// The record holds one worker, so while that one's pod is still there, the others wait their turn.
func (j Job) newLoss(seen Observed) int {
	lost := -1
	for index, pod := range slices.Backward(seen.workers) {
		switch {
		case pod == nil || pod.DeletionTimestamp != nil:
			if index < int(j.Status.Attempt.WorkersInUse) {
				lost = index
			}
		case j.isRecordedLoss(pod):
			return -1
		case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded && !seen.launcher.released():
			lost = index
		}
	}
	return lost
}

func (j Job) isRecordedLoss(pod *corev1.Pod) bool {
	return j.Status.LastWorkerLoss != nil && j.Status.LastWorkerLoss.UID == pod.UID
}

// recoverFrom applies the failure policy to a lost worker.
func (j Job) recoverFrom(cause string, disrupted bool, now time.Time) {
	if j.spend(j.cost(disrupted), cause, now) && j.failureAction() == v2beta1.FailureActionRestartGang {
		j.retireAll()
		j.markRestarting(cause, now)
	}
}

func (j Job) cost(disrupted bool) int32 {
	if policy := j.Spec.RunPolicy.FailurePolicy; disrupted && (policy == nil || !policy.CountDisruptions) {
		return 0
	}
	return 1
}

// spend uses up retries, or fails the job if there are too few.
func (j Job) spend(retries int32, cause string, now time.Time) bool {
	if retries > max(j.retriesLeft(), 0) {
		j.fail(batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit: "+cause, now)
		return false
	}
	j.Status.Attempt.Retries += retries
	return true
}

func (j Job) judgeLauncher(seen Observed, crashed bool, now time.Time) {
	l, exit, cause := seen.launcher, j.Status.LastLauncherExit, "launcher failed"
	if exit != nil {
		cause = "launcher " + describe(exit)
	}
	replace := func(retries int32) {
		if !j.spend(retries, cause, now) {
			return
		}
		if j.failureAction() == v2beta1.FailureActionRestartGang {
			j.retireAll()
		} else {
			j.retireLauncher()
		}
		j.markRestarting(cause, now)
	}
	switch {
	case l.failed() && l.batch != nil && j.failureAction() != "":
		// The Job has already forgiven disruptions, if the policy says so.
		replace(1)
	case l.failed() && l.batch != nil:
		j.failWithJob(l, now)
	case l.failed() && j.backoffLimit() == 0 && j.cost(isDisrupted(l.pods[0])) > 0:
		j.fail(cmp.Or(l.pods[0].Status.Reason, reasonFailed), cause, now)
	case l.failed():
		replace(j.cost(isDisrupted(l.pods[0])))
	case crashed && j.launcherRestartsInPlace() && l.live() != nil && (!j.workersUp(seen) || l.batch == nil && exit.RestartCount >= j.retriesLeft()):
		// A restart in place would not pass the gate again, and no Job counts the restarts of a bare pod.
		replace(exit.RestartCount + 1)
	case crashed:
		j.markRestarting(cause, now)
	}
}

func (j Job) failWithJob(l launcher, now time.Time) {
	failure := l.condition(batchv1.JobFailed)
	reason, message := cmp.Or(failure.Reason, reasonFailed), cmp.Or(failure.Message, j.sentence("has failed"))
	if i := slices.IndexFunc(l.pods, inPhase(corev1.PodFailed)); i >= 0 && reason == batchv1.JobReasonBackoffLimitExceeded && l.pods[i].Status.Reason != "" {
		reason += "/" + l.pods[i].Status.Reason
	}
	if exit := j.Status.LastLauncherExit; exit != nil {
		message += ": launcher " + describe(exit)
	}
	j.fail(reason, message, now)
}

func (j Job) markRestarting(cause string, now time.Time) {
	condition.Remove(&j.Status.Conditions, v2beta1.JobRunning)
	j.set(v2beta1.JobRestarting, metav1.ConditionTrue, reasonRestarting, j.sentence("is restarting")+" The "+cause, now)
}

func (j Job) limitWaitForLauncher(seen Observed, now time.Time) {
	if j.Workers() == 0 || !j.workersUp(seen) || !j.launcherBlocked(seen) {
		j.Status.LauncherBlockedSince = nil
		return
	}
	j.Status.LauncherBlockedSince = cmp.Or(j.Status.LauncherBlockedSince, stamp(now))
	if limit := j.Options.LauncherTimeout; limit > 0 && now.Sub(j.Status.LauncherBlockedSince.Time) >= limit {
		// Ready also knows why a creation was refused.
		_, cause := readiness.Summary(j.Status.Conditions)
		j.fail(reasonNoLauncher, fmt.Sprintf("the workers waited %s for the launcher: %s", limit, cause), now)
	}
}

func (j Job) fail(reason, message string, now time.Time) {
	j.finish(v2beta1.JobFailed, reason, message, now)
}

func (j Job) finish(outcome, reason, message string, now time.Time) {
	running := condition.Find(j.Status.Conditions, v2beta1.JobRunning)
	running = cmp.Or(running, &condition.Condition{Reason: reason, Message: message})
	j.set(v2beta1.JobRunning, metav1.ConditionFalse, running.Reason, running.Message, now)
	condition.Remove(&j.Status.Conditions, v2beta1.JobRestarting)
	j.set(outcome, metav1.ConditionTrue, reason, message, now)
	j.Status.CompletionTime = stamp(now)
	j.Status.LauncherBlockedSince = nil
}
