package mpi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// judgeWorkers records a lost worker and applies the failure policy. crashed says that the launcher has just failed.
func (j Job) judgeWorkers(seen Observed, crashed bool, now time.Time) {
	workers, inUse := seen.workers, &j.Status.Attempt.WorkersInUse
	*inUse = min(*inUse, int32(len(workers)))
	if seen.launcher.released() && workers.count(isLive) == len(workers) {
		*inUse = int32(len(workers))
	}
	if index := j.newLoss(seen); index >= 0 {
		j.recordLoss(index, workers[index], now)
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
		j.recordLoss(index, workers[index], now)
		j.fail(reasonEvicted, fmt.Sprintf("%d/%d workers are evicted: %s", workers.count(evicted), len(workers), describe(j.Status.LastWorkerLoss)), now)
	} else if index := slices.IndexFunc(workers, ended); index < 0 {
		j.recordRestarts(workers)
	} else if crashed || !seen.launcher.released() {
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
	return hasEnded(pod) && j.Status.LastWorkerLoss != nil && j.Status.LastWorkerLoss.UID == pod.UID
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
