package mpi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// evaluateWorkers records a lost worker and applies the failure policy. launcherCrashed is set if the launcher has just failed.
func (j Job) evaluateWorkers(observed Observed, launcherCrashed bool, now time.Time) {
	// WorkersInUse counts the workers, from index 0 up, that the running launcher uses.
	// The launcher is allowedToStart once it has been told to stop waiting for the workers.
	workers, inUse := observed.workers, &j.Status.Attempt.WorkersInUse
	ends := make([]*termination, len(workers))
	for index := range workers {
		ends[index] = j.workerTermination(observed, index, now)
	}
	*inUse = min(*inUse, int32(len(workers)))
	if observed.launcher.allowedToStart() && !slices.ContainsFunc(ends, func(end *termination) bool { return end != nil }) {
		*inUse = int32(len(workers))
	}
	if index := j.newLoss(observed, ends); index >= 0 {
		j.recordLoss(ends[index], now)
		// This prevents counting the worker a second time once its pod is gone.
		*inUse = min(*inUse, int32(index))
		if j.hasFailurePolicy() || isPresent(workers[index]) && j.replacesWorker(ends[index]) {
			j.recover(ends[index], 0, now)
			return
		}
	}
	if !j.hasFailurePolicy() {
		j.evaluateWorkersWithoutPolicy(observed, ends, launcherCrashed, now)
	}
}

func (j Job) evaluateWorkersWithoutPolicy(observed Observed, ends []*termination, launcherCrashed bool, now time.Time) {
	var kept, evicted []*termination
	for _, end := range ends {
		if end != nil && isPresent(end.pod) && !j.replacesWorker(end) {
			if kept = append(kept, end); end.exit.Reason == podEvicted {
				evicted = append(evicted, end)
			}
		}
	}
	switch {
	case len(evicted) > 0:
		j.recordLoss(evicted[0], now)
		j.failBecause(evicted[0], reasonEvicted, fmt.Sprintf("%d/%d workers are evicted: %s", len(evicted), len(ends), describe(evicted[0].exit)), now)
	case len(kept) == 0:
		j.recordWorkerRestarts(observed.workers)
	case launcherCrashed || !observed.launcher.allowedToStart():
		// A running launcher may finish without the worker, but a new one would wait for it forever.
		j.failBecause(kept[0], reasonWorkerLost, kept[0].String(), now)
	}
}

func (j Job) workerTermination(observed Observed, index int, now time.Time) *termination {
	if observed.workers[index] == nil {
		return deletedPod(v2beta1.RoleWorker, j.workerName(index))
	}
	return j.terminationOrNodeLoss(observed, v2beta1.RoleWorker, observed.workers[index], now)
}

// replacesWorker reports whether the controller deletes a terminated worker to create it again.
// AttemptDisrupted means that the cluster evicted, preempted, deleted or rejected the pod, or lost its node.
// Without a failure policy, a kubelet eviction fails the job, as it does under mpi-operator.
func (j Job) replacesWorker(end *termination) bool {
	return j.hasFailurePolicy() || end.is(v2beta1.AttemptDisrupted) && (end.exit.Reason != podEvicted || wasRejected(end.pod))
}

// newLoss returns the index of a lost worker that is not yet recorded, or -1.
// status.lastWorkerLoss holds one worker, so the next is not recorded until that one's pod has been deleted.
func (j Job) newLoss(observed Observed, ends []*termination) int {
	lost, pendingDeletion := -1, false
	for index, end := range slices.Backward(ends) {
		switch {
		case end == nil:
		case !isPresent(end.pod):
			if index < int(j.Status.Attempt.WorkersInUse) {
				lost = index
			}
		case j.isRecordedLoss(end.pod):
			pendingDeletion = true
		case !end.is(v2beta1.AttemptSucceeded), !observed.launcher.allowedToStart():
			lost = index
		}
	}
	if pendingDeletion {
		return -1
	}
	return lost
}

func (j Job) recordLoss(end *termination, now time.Time) {
	end.exit.Time = cmp.Or(end.exit.Time, timestamp(now))
	j.Status.LastWorkerLoss = end.exit
}

func (j Job) isRecordedLoss(pod *corev1.Pod) bool {
	return j.Status.LastWorkerLoss != nil && j.Status.LastWorkerLoss.UID == pod.UID
}
