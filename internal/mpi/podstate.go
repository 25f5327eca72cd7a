package mpi

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// PodState returns the state of one of a job's pods, and what blocks it.
func PodState(pod *corev1.Pod) readiness.State {
	// GateContainer is the init container that delays the launcher's command. It is not a scheduling gate.
	waitsForWorkers := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == v2beta1.GateContainer && c.State.Running != nil
	})
	switch blocker := blockerOf(pod); {
	case pod.DeletionTimestamp != nil:
		return readiness.State{Reason: "Terminating"}
	case pod.Status.Phase == corev1.PodSucceeded:
		return readiness.State{Level: readiness.Ready, Reason: string(corev1.PodSucceeded)}
	case pod.Status.Phase == corev1.PodFailed:
		return readiness.State{Level: readiness.Stalled, Reason: cmp.Or(pod.Status.Reason, string(corev1.PodFailed)), Message: pod.Status.Message}
	case blocker != nil:
		return readiness.State{Reason: blocker.reason, Message: cmp.Or(blocker.detail, blocker.summary)}
	case waitsForWorkers:
		return readiness.State{Reason: "Waiting", Message: "starts once the workers are ready"}
	case isReady(pod):
		return readiness.State{Level: readiness.Ready, Reason: "Ready"}
	case pod.Status.Phase == corev1.PodRunning:
		return readiness.State{Reason: "NotReady"}
	}
	return readiness.State{Reason: string(cmp.Or(pod.Status.Phase, corev1.PodPending))}
}

func roleOf(pod *corev1.Pod) v2beta1.Role {
	if pod.Labels[v2beta1.JobRoleLabel] == roleLauncher {
		return v2beta1.RoleLauncher
	}
	return v2beta1.RoleWorker
}

// inPhase returns a test that excludes pods that are being deleted.
func inPhase(phase corev1.PodPhase) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Status.Phase == phase && pod.DeletionTimestamp == nil }
}

func isTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// isPresent reports whether a pod exists and is not being deleted.
func isPresent(pod *corev1.Pod) bool { return pod != nil && pod.DeletionTimestamp == nil }

func isLive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !isTerminal(pod) }

func isReady(pod *corev1.Pod) bool {
	return inPhase(corev1.PodRunning)(pod) && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// podCondition returns the zero value for a condition that the pod lacks.
func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// containerStatus returns the zero value for a container that has no status.
func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		for _, status := range statuses {
			if status.Name == name {
				return status
			}
		}
	}
	return corev1.ContainerStatus{}
}
