package mpijob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// kubeletKill is the status that a kubelet gives a pod that it kills.
type kubeletKill struct {
	reason, message  string
	disruptionTarget bool
	// forcesFailed is false if the phase follows from the containers' exit codes.
	forcesFailed bool
}

// These follow pkg/kubelet/eviction and pkg/kubelet/nodeshutdown of Kubernetes 1.34.
var (
	nodePressure  = kubeletKill{"Evicted", "The node was low on resource: memory. ", true, true}
	emptyDirLimit = kubeletKill{"Evicted", `Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". `, false, true}
	nodeShutdown  = kubeletKill{"Terminated", "Pod was terminated in response to imminent node shutdown.", true, false}
)

func addSidecars(spec *v2beta1.MPIJobSpec) {
	for _, role := range []*v2beta1.ReplicaSpec{spec.MPIReplicaSpecs.Launcher, spec.MPIReplicaSpecs.Worker} {
		role.Template.Spec.Containers = append(role.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "proxy"})
	}
}

func (w *simulation) setNodeReady(name string, status corev1.ConditionStatus) {
	w.put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(w.now)}},
	}})
}

// isNodeReady is also true for a pod's empty node name.
func (w *simulation) isNodeReady(name string) bool {
	node, exists := w.live["Node"][name].(*corev1.Node)
	return name == "" || exists && node.Status.Conditions[0].Status == corev1.ConditionTrue
}

// schedule binds a pod to the first ready node that has none, or else to the last node.
func (w *simulation) schedule(pod *corev1.Pod) {
	workers, used := 0, map[string]bool{}
	for _, object := range w.live["Pod"] {
		if other := object.(*corev1.Pod); other.Spec.NodeName != "" && isActive(other) {
			if used[other.Spec.NodeName] = true; other.Labels[v2beta1.JobRoleLabel] == "worker" {
				workers++
			}
		}
	}
	if workers >= w.capacity && pod.Labels[v2beta1.JobRoleLabel] == "worker" {
		if len(pod.Status.Conditions) == 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			w.put(pod)
		}
		return
	}
	for _, node := range all[*corev1.Node](w.fakeAPI) {
		if pod.Spec.NodeName = node.Name; w.isNodeReady(node.Name) && !used[node.Name] {
			break
		}
	}
	pod.Status.Conditions, pod.Status.PodIP = nil, "10.0.0.1"
	w.put(pod)
}

// advance takes a pod one step: onto a node, to Running, or out of existence.
func (w *simulation) advance(pod *corev1.Pod) {
	switch {
	case !w.isNodeReady(pod.Spec.NodeName):
	case pod.DeletionTimestamp != nil:
		if !w.stuck.Has(pod.UID) {
			w.drop(pod)
		}
	case pod.Status.Phase != corev1.PodPending:
	case pod.Spec.NodeName == "":
		w.schedule(pod)
	case pod.Labels[v2beta1.JobRoleLabel] == "worker" || isAllowedToStart(pod):
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		for _, c := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
				corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
		}
		w.put(pod)
	}
}

func (w *simulation) mainIsRunning(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.Status.ContainerStatuses[0].State.Running != nil && w.isNodeReady(pod.Spec.NodeName)
}

func (w *simulation) terminated(code int32) corev1.ContainerState {
	reason := map[bool]string{true: "Completed", false: "Error"}[code == 0]
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, FinishedAt: metav1.NewTime(w.now)}}
}

func phaseAfter(code int32) corev1.PodPhase {
	return map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[code == 0]
}

// exit ends a pod's main container. The kubelet restarts it if the pod's policy says so, and a sidecar keeps the pod Running.
func (w *simulation) exit(pod *corev1.Pod, code int32) {
	if !w.mainIsRunning(pod) || pod.DeletionTimestamp != nil {
		return
	}
	w.workFinished = w.workFinished || code == 0 && pod.Labels[v2beta1.JobRoleLabel] == "launcher"
	switch main, policy := &pod.Status.ContainerStatuses[0], pod.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0:
		main.LastTerminationState = w.terminated(code)
		main.RestartCount++
	case len(pod.Spec.Containers) > 1:
		main.State, pod.Status.Conditions = w.terminated(code), nil
	default:
		main.State, pod.Status.Conditions, pod.Status.Phase = w.terminated(code), nil, phaseAfter(code)
	}
	w.put(pod)
}

// kill ends all of a pod's containers with one exit code.
func (w *simulation) kill(pod *corev1.Pod, code int32, how kubeletKill) {
	if !w.mainIsRunning(pod) {
		return
	}
	for i := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i].State = w.terminated(code)
	}
	pod.Status.Phase, pod.Status.Reason, pod.Status.Message, pod.Status.Conditions = phaseAfter(code), how.reason, how.message, nil
	if how.forcesFailed {
		pod.Status.Phase = corev1.PodFailed
	}
	if how.disruptionTarget {
		w.setDisruptionTarget(pod, corev1.PodReasonTerminationByKubelet)
	}
	w.put(pod)
}

func (w *simulation) setDisruptionTarget(pod *corev1.Pod, reason string) {
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.NewTime(w.now),
	}}
}

// evict does what the eviction API and then the kubelet do.
func (w *simulation) evict(pod *corev1.Pod, code int32) {
	if w.mainIsRunning(pod) {
		w.remove(pod)
		w.kill(pod, code, kubeletKill{})
		w.setDisruptionTarget(pod, "EvictionByEvictionAPI")
		w.put(pod)
	}
}

// rejectPod follows the kubelet's function of the same name, which replaces the whole status.
func (w *simulation) rejectPod(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" && w.isNodeReady(pod.Spec.NodeName) {
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError", Message: "Pod was rejected: Allocate failed"}
		w.put(pod)
	}
}

func restarts(pod *corev1.Pod) int32 {
	if len(pod.Status.ContainerStatuses) == 0 {
		return 0
	}
	return pod.Status.ContainerStatuses[0].RestartCount
}

// fakeContainers serves the same log for every container, and records the pods that it was asked about.
type fakeContainers struct {
	mu             sync.Mutex
	log            []string
	unreachable    bool
	reads, execsIn []string
}

func (f *fakeContainers) record(list *[]string, pod *corev1.Pod) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, pod.Name)
	if slices.Sort(*list); f.unreachable {
		return errors.New("connection refused")
	}
	return nil
}

func (f *fakeContainers) logs(_ context.Context, pod *corev1.Pod, _ *corev1.PodLogOptions) (io.ReadCloser, error) {
	var text strings.Builder
	for i, line := range f.log {
		fmt.Fprintf(&text, "2001-09-09T01:46:40.%09dZ %s\n", i+1, line)
	}
	return io.NopCloser(strings.NewReader(text.String())), f.record(&f.reads, pod)
}

func (f *fakeContainers) exec(_ context.Context, pod *corev1.Pod, _ *corev1.PodExecOptions) error {
	return f.record(&f.execsIn, pod)
}
