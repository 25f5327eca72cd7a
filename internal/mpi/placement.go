package mpi

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	// KueueQueueLabel puts a job under Kueue's control.
	KueueQueueLabel = "kueue.x-k8s.io/queue-name"
	// kueueWorkloadAnnotation is on the pod templates of a job that Kueue has admitted, even without a queue label.
	kueueWorkloadAnnotation = "kueue.x-k8s.io/workload"

	reasonPartialPlacement = "PartialPlacementTimeout"
)

// placementTimeout is zero if there is none, or if a queue or a gang scheduler is responsible for partial placement,
// the state in which only some of the workers are scheduled.
func (j Job) placementTimeout() time.Duration {
	worker := j.Spec.MPIReplicaSpecs.Worker
	if worker == nil || j.Options.GangScheduler != "" || j.Labels[KueueQueueLabel] != "" {
		return 0
	}
	if meta := &worker.Template; meta.Annotations[kueueWorkloadAnnotation]+meta.Annotations[volcanoGroupAnnotation]+meta.Labels[podGroupLabel] != "" {
		return 0
	}
	return time.Duration(ptr.Deref(j.Spec.RunPolicy.PartialPlacementTimeoutSeconds, 0)) * time.Second
}

// limitPartialPlacement deletes the pods of a job whose workers occupy nodes while too few of them can start.
func (j Job) limitPartialPlacement(observed Observed, now time.Time) {
	isPlaced := func(pod *corev1.Pod) bool {
		return isLive(pod) && (pod.Spec.NodeName != "" || pod.Status.Phase == corev1.PodRunning)
	}
	// A blocker is a reason in a pod's status why it cannot run. observed.Warning is the Warning Event of a pod that shows none.
	isBlocked := func(pod *corev1.Pod) bool {
		return pod == nil || !isLive(pod) || blockerOf(pod) != nil || observed.Warning != "" && isPendingWithoutReason(pod)
	}
	timeout, state := j.placementTimeout(), &j.Status.Recovery
	placed := int32(observed.workers.count(isPlaced))
	usable := observed.workers.count(func(pod *corev1.Pod) bool { return isPlaced(pod) && !isBlocked(pod) })
	switch {
	case timeout == 0 || placed == 0 || usable >= j.minReadyWorkers() || observed.launcher.allowedToStart():
		j.resetPlacementTimer()
	case state.PartiallyPlacedSince == nil && !slices.ContainsFunc(observed.workers, isBlocked):
		// The scheduler has not tried the remaining workers yet.
	case state.PartiallyPlacedSince == nil || placed > state.PlacedPods:
		state.PartiallyPlacedSince, state.PlacedPods = timestamp(now), placed
	case now.Sub(state.PartiallyPlacedSince.Time) >= timeout:
		j.restartPartiallyPlaced(fmt.Sprintf("only %d of %d workers could start within %s", usable, j.Workers(), timeout), now)
	}
}

func (j Job) restartPartiallyPlaced(cause string, now time.Time) {
	state := &j.Status.Recovery
	state.ConsecutiveRestarts++
	delay := min(j.placementTimeout(), maxBackoff) << min(state.ConsecutiveRestarts-1, 3)
	// Jitter keeps two jobs that block each other from retrying at the same time.
	delay += delay / 200 * time.Duration(crc32.ChecksumIEEE([]byte(j.UID))%100)
	state.BackoffUntil = timestamp(now.Add(delay))
	exit := &v2beta1.PodExit{Pod: j.LauncherName(), Reason: reasonPartialPlacement, Message: cause}
	// Released is the outcome of an attempt whose pods were deleted to free their nodes.
	j.startNextAttempt(&termination{outcome: v2beta1.AttemptReleased, exit: exit}, recoveryRestartGang, now)
	j.replaceAllPods()
	j.markRestarting("pods were deleted, since "+cause, now)
}

func (j Job) resetPlacementTimer() {
	j.Status.Recovery.PartiallyPlacedSince, j.Status.Recovery.PlacedPods = nil, 0
}
