package mpi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// launcherSuccess returns the launcher's termination if it has finished its work, and otherwise nil.
// The Job's Complete condition is not trusted, because the Job also counts an evicted pod that exits with 0.
// In this file, l.object is the launcher's Job or bare pod, and l.batch is its Job or nil.
// l.current is false if the launcher is absent or is being replaced.
func (j Job) launcherSuccess(observed Observed) *termination {
	l := observed.launcher
	// A launcher that is being replaced can still succeed if the reason was a suspension, but not if it was a failure.
	if l.object == nil || l.object.GetDeletionTimestamp() != nil || !l.current && j.is(v2beta1.JobRestarting) {
		return nil
	}
	for _, pod := range l.pods {
		if end := j.terminationOf(v2beta1.RoleLauncher, pod); end.is(v2beta1.AttemptSucceeded) && !j.workerDisruptedBefore(observed, end) {
			return end
		}
	}
	return nil
}

// workerDisruptedBefore detects a launcher that exited with 0 because its ranks shut down cleanly when a worker was disrupted
// (evicted, preempted or deleted). WorkersInUse counts the workers, from index 0 up, that the launcher uses.
func (j Job) workerDisruptedBefore(observed Observed, launcher *termination) bool {
	if !j.hasFailurePolicy() || j.failureAction() == v2beta1.FailureActionReplaceWorker || launcher.exit.Time == nil {
		return false
	}
	inUse := observed.workers[:min(int(j.Status.Attempt.WorkersInUse), len(observed.workers))]
	return slices.ContainsFunc(inUse, func(pod *corev1.Pod) bool {
		return pod != nil && j.terminationOf(v2beta1.RoleWorker, pod).is(v2beta1.AttemptDisrupted) && disruptedBefore(pod, launcher.exit.Time.Time)
	})
}

// evaluateLauncher recovers from a launcher failure, or fails the job. crash is a failed run that was not recorded before.
func (j Job) evaluateLauncher(observed Observed, crash *termination, now time.Time) {
	l := observed.launcher
	switch end := j.launcherTermination(observed, now); {
	case end != nil:
		j.Status.LastLauncherExit = end.exit
		if lost := j.workerOnUnhealthyNode(observed); lost != nil && end.is(v2beta1.AttemptFailed) && j.hasFailurePolicy() {
			// mpirun often fails before the node timeout has passed.
			lost.launcherFailed = true
			j.recordLoss(lost, now)
			j.recover(lost, 0, now)
		} else if end.is(v2beta1.AttemptFailed) && l.batch == nil && j.backoffLimit() == 0 && !j.hasFailurePolicy() {
			j.failBecause(end, cmp.Or(end.pod.Status.Reason, reasonFailed), end.String(), now)
		} else {
			j.recover(end, j.unrecordedRetries(l, end), now)
		}
	case !l.current:
	case l.condition(batchv1.JobFailed) != nil:
		j.failWithJob(l, now)
	case crash == nil:
	case j.kubeletRestartsLauncher() && l.live() != nil && (!j.workersReady(observed) || l.batch == nil && crash.exit.RestartCount >= j.retriesLeft()):
		// A restarted container does not rerun the init container that waits for the workers, and no Job limits the restarts of a bare pod.
		j.recover(crash, crash.exit.RestartCount, now)
	default:
		// The kubelet or the Job controller retries, with its own backoff.
		j.startNextAttempt(crash, recoveryRestartLauncher, now)
		j.markRestarting(crash.String(), now)
	}
}

// launcherTermination returns the failure or disruption of the launcher that the controller must act on, or nil.
func (j Job) launcherTermination(observed Observed, now time.Time) *termination {
	l, deleted := observed.launcher, deletedPod(v2beta1.RoleLauncher, j.LauncherName())
	hasRun := j.currentAttempt().RunningTime != nil
	if !l.current {
		if !hasRun || l.object != nil && attemptOf(l.object) != j.Status.Attempt.Launcher {
			return nil
		}
		if l.batch == nil && len(l.pods) > 0 {
			return j.terminationOf(v2beta1.RoleLauncher, l.pods[0])
		}
		return deleted
	}
	// The launcher is allowedToStart once its pending or running pod (live) has been told to stop waiting for the workers.
	pods := l.pods
	if l.allowedToStart() {
		pods = []*corev1.Pod{l.live()}
	}
	for _, pod := range pods {
		end := j.terminationOrNodeLoss(observed, v2beta1.RoleLauncher, pod, now)
		if end != nil && !end.is(v2beta1.AttemptSucceeded) && !j.jobControllerHandles(l, end) {
			return end
		}
	}
	switch {
	case l.allowedToStart() && observed.Progress.HungFor > 0:
		return interrupted(v2beta1.RoleLauncher, l.live(), v2beta1.AttemptFailed, podHung, fmt.Sprintf("the log showed no progress for %s", observed.Progress.HungFor))
	case l.allowedToStart():
		return nil
	case l.condition(batchv1.JobComplete) != nil, j.hasFailurePolicy() && (hasRun || l.condition(batchv1.JobFailed) != nil):
		return deleted
	}
	return nil
}

// jobControllerHandles reports whether the launcher's Job counts and retries a termination correctly by itself.
// That includes a plain deletion, which is also how the Job controller stops a pod at the backoff limit.
func (j Job) jobControllerHandles(l launcher, end *termination) bool {
	pod := end.pod
	switch {
	case l.batch == nil || j.hasFailurePolicy():
		return false
	case end.is(v2beta1.AttemptFailed):
		return pod.Status.Phase == corev1.PodFailed
	}
	return end.exit.Reason == podDeleted
}

// unrecordedRetries counts the retries that the kubelet and the Job controller made before a termination.
// They move into status.attempt.retries when the launcher is replaced.
func (j Job) unrecordedRetries(l launcher, end *termination) (retries int32) {
	if j.hasFailurePolicy() {
		return 0
	}
	for _, pod := range l.pods {
		retries += containerStatus(pod, j.mainContainer(v2beta1.RoleLauncher)).RestartCount
		if pod != end.pod && j.terminationOf(v2beta1.RoleLauncher, pod).is(v2beta1.AttemptFailed) {
			retries++
		}
	}
	return retries
}

func (j Job) failWithJob(l launcher, now time.Time) {
	failure := l.condition(batchv1.JobFailed)
	reason, message := cmp.Or(failure.Reason, reasonFailed), cmp.Or(failure.Message, j.statusMessage("has failed"))
	if i := slices.IndexFunc(l.pods, inPhase(corev1.PodFailed)); i >= 0 && reason == batchv1.JobReasonBackoffLimitExceeded && l.pods[i].Status.Reason != "" {
		reason += "/" + l.pods[i].Status.Reason
	}
	if exit := j.Status.LastLauncherExit; exit != nil {
		message += ": launcher " + describe(exit)
		j.endAttempt(v2beta1.AttemptFailed, exit, "", now)
	}
	j.fail(reason, message, now)
}
