package mpi

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// The reasons in a PodExit that the controller sets or acts on.
const (
	podEvicted  = "Evicted"
	podDeleted  = "Deleted"
	podNodeLost = "NodeLost"
	podHung     = "ProgressDeadlineExceeded"
)

var (
	// nodeDisruptionReasons are the pod reasons for a node's shutdown, loss or resource pressure, and for kubelet preemption.
	nodeDisruptionReasons = []string{podEvicted, podNodeLost, "Terminated", "Shutdown", "NodeShutdown", "Preempting"}
	// lostContainerReasons are what the kubelet and containerd report for a container that did not survive a reboot.
	lostContainerReasons = []string{"ContainerStatusUnknown", "Unknown"}
)

// termination says how and why a pod's work ended.
type termination struct {
	// outcome is AttemptSucceeded, AttemptFailed or AttemptDisrupted (the cluster evicted, preempted, deleted or rejected the pod).
	outcome v2beta1.AttemptOutcome
	exit    *v2beta1.PodExit
	role    v2beta1.Role
	// pod is nil if it was deleted before the controller saw it end.
	pod *corev1.Pod
	// nodeSuspected is set if another node might have avoided the termination.
	nodeSuspected bool
	// launcherFailed is set on a worker's termination that has also made the launcher fail.
	launcherFailed bool
}

func (t *termination) is(outcome v2beta1.AttemptOutcome) bool {
	return t != nil && t.outcome == outcome
}

// String returns a description such as "worker demo-worker-1 ended: OOMKilled, exit code 137".
func (t *termination) String() string {
	return strings.ToLower(string(t.role)) + " " + describe(t.exit)
}

func deletedPod(role v2beta1.Role, name string) *termination {
	return &termination{outcome: v2beta1.AttemptDisrupted, role: role, exit: &v2beta1.PodExit{Pod: name, Reason: podDeleted}}
}

// interrupted returns the termination of a pod whose main container has not reported an exit.
func interrupted(role v2beta1.Role, pod *corev1.Pod, outcome v2beta1.AttemptOutcome, reason, message string) *termination {
	return &termination{outcome: outcome, role: role, pod: pod, exit: &v2beta1.PodExit{
		Pod: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Reason: reason, Message: sanitize(message),
	}}
}

// terminationOf classifies a pod by its main container and by why it ended. It returns nil for a pod that is still working.
// The phase alone is not enough: a disrupted pod that exits with 0 is Succeeded, and a sidecar keeps a finished pod Running.
func (j Job) terminationOf(role v2beta1.Role, pod *corev1.Pod) *termination {
	name := j.mainContainer(role)
	main := containerStatus(pod, name).State.Terminated
	if isLive(pod) && !onlySidecarsRemain(pod, name) {
		return nil
	}
	target := podCondition(pod, corev1.DisruptionTarget)
	if target.Status != corev1.ConditionTrue {
		target = corev1.PodCondition{}
	}
	nodeCaused := wasRejected(pod) || slices.Contains(nodeDisruptionReasons, pod.Status.Reason) ||
		pod.Status.Reason == "" && main != nil && slices.Contains(lostContainerReasons, main.Reason)
	switch {
	case exceededOwnLimit(pod):
		return &termination{outcome: v2beta1.AttemptFailed, role: role, pod: pod, exit: exitOf(pod, name)}
	case nodeCaused || target.Status != "" || pod.DeletionTimestamp != nil:
		reason := cmp.Or(pod.Status.Reason, target.Reason, podDeleted)
		if reason == podDeleted && pod.DeletionTimestamp == nil && main != nil {
			reason = main.Reason
		}
		end := interrupted(role, pod, v2beta1.AttemptDisrupted, reason, cmp.Or(pod.Status.Message, target.Message))
		end.nodeSuspected = nodeCaused
		if main != nil {
			end.exit.ExitCode = new(main.ExitCode)
		}
		return end
	}
	end := &termination{outcome: v2beta1.AttemptFailed, role: role, pod: pod, exit: exitOf(pod, name), nodeSuspected: true}
	if pod.Status.Reason == "" && (pod.Status.Phase == corev1.PodSucceeded || main != nil && main.ExitCode == 0) {
		end.outcome = v2beta1.AttemptSucceeded
	}
	return end
}

// onlySidecarsRemain reports whether the main container has exited permanently while another container keeps the pod running.
// If all have exited, the caller must wait: the kubelet publishes an eviction's reason only with the final phase.
func onlySidecarsRemain(pod *corev1.Pod, main string) bool {
	return hasExitedPermanently(pod, main) && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return !hasExitedPermanently(pod, c.Name)
	})
}

// hasExitedPermanently reports whether a container has exited and the kubelet will not restart it.
func hasExitedPermanently(pod *corev1.Pod, container string) bool {
	exit, policy := containerStatus(pod, container).State.Terminated, pod.Spec.RestartPolicy
	return exit != nil && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && exit.ExitCode == 0)
}

// wasRejected reports whether the kubelet rejected the pod at admission. The set of reasons is open, so they are not listed.
func wasRejected(pod *corev1.Pod) bool {
	status := &pod.Status
	neverStarted := len(status.InitContainerStatuses)+len(status.ContainerStatuses) == 0
	return status.Phase == corev1.PodFailed && (strings.HasPrefix(status.Message, "Pod was rejected") ||
		neverStarted && !slices.Contains([]string{"", podEvicted, "DeadlineExceeded"}, status.Reason))
}

// exceededOwnLimit reports whether the pod was evicted for exceeding its emptyDir or ephemeral-storage limit.
// The kubelet sets DisruptionTarget for node pressure, but not for these.
func exceededOwnLimit(pod *corev1.Pod) bool {
	return pod.Status.Reason == podEvicted && podCondition(pod, corev1.DisruptionTarget).Status != corev1.ConditionTrue &&
		strings.Contains(pod.Status.Message, " exceed") && !strings.HasPrefix(pod.Status.Message, "The node") && !wasRejected(pod)
}

// disruptedBefore reports whether the pod's deletion or disruption began before the given time.
func disruptedBefore(pod *corev1.Pod, limit time.Time) bool {
	if target := podCondition(pod, corev1.DisruptionTarget); target.Status == corev1.ConditionTrue {
		return !target.LastTransitionTime.After(limit)
	}
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return false
	}
	return !pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second).After(limit)
}
