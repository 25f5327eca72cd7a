package mpi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	maxFailedNodes = 16
	// nodeRecheckInterval is how often a job with a pod on an unhealthy node checks whether Nodes.Outage has ended.
	nodeRecheckInterval = 10 * time.Second
)

// Nodes is the health of the nodes that a job's pods are on.
type Nodes struct {
	// Unhealthy holds the Ready condition of each node that is not ready. It is the zero value for a deleted Node.
	Unhealthy map[string]corev1.NodeCondition
	// Outage is set while so many nodes are not ready that the control plane's network is the likely cause.
	Outage bool
}

// NotReadyCondition returns a node's Ready condition if that is False or Unknown.
func NotReadyCondition(node *corev1.Node) (corev1.NodeCondition, bool) {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			return c, true
		}
	}
	return corev1.NodeCondition{}, false
}

// IsOutage reports whether no node is ready, or more than 55% of at least three are not ready.
// The node lifecycle controller also stops evicting pods when no node is ready, and uses the same percentage.
func IsOutage(nodes []corev1.Node) bool {
	notReady := 0
	for i := range nodes {
		if _, is := NotReadyCondition(&nodes[i]); is {
			notReady++
		}
	}
	return notReady > 0 && notReady == len(nodes) || len(nodes) >= 3 && notReady*100 > len(nodes)*55
}

// hasUnhealthyNode ignores a Pending pod whose Node does not exist, since that node may not have registered yet.
func (n Nodes) hasUnhealthyNode(pod *corev1.Pod) bool {
	if pod == nil {
		return false
	}
	ready, unhealthy := n.Unhealthy[pod.Spec.NodeName]
	return unhealthy && (ready.Status != "" || !inPhase(corev1.PodPending)(pod))
}

// nodeDeadline returns when the controller gives up on a pod's node. It is zero if the template tolerates the node's state forever.
// The tolerations come from the template because admission adds five-minute ones to every pod.
func (j Job) nodeDeadline(pod *corev1.Pod, ready corev1.NodeCondition) time.Time {
	taint := corev1.TaintNodeUnreachable
	if ready.Status == corev1.ConditionFalse {
		taint = corev1.TaintNodeNotReady
	}
	wait := j.Options.NodeTimeout
	if role := j.replicaSpec(roleOf(pod)); role != nil {
		tolerations := role.Template.Spec.Tolerations
		if i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "") && t.Value == ""
		}); i >= 0 && tolerations[i].TolerationSeconds == nil {
			return time.Time{}
		} else if i >= 0 {
			wait = time.Duration(min(*tolerations[i].TolerationSeconds, math.MaxInt32)) * time.Second
		}
	}
	return ready.LastTransitionTime.Add(wait)
}

// isNodeLost reports whether the controller has given up on a pod's node, which it does only under a failure policy.
func (j Job) isNodeLost(nodes Nodes, pod *corev1.Pod, now time.Time) bool {
	if !j.hasFailurePolicy() || nodes.Outage || !nodes.hasUnhealthyNode(pod) {
		return false
	}
	ready := nodes.Unhealthy[pod.Spec.NodeName]
	if ready.Status == "" {
		// The pod garbage collector deletes the other pods of a deleted Node, after checking that it does not return.
		return pod.DeletionTimestamp != nil
	}
	deadline := j.nodeDeadline(pod, ready)
	return !deadline.IsZero() && !now.Before(deadline)
}

func (j Job) terminationOrNodeLoss(observed Observed, role v2beta1.Role, pod *corev1.Pod, now time.Time) *termination {
	end := j.terminationOf(role, pod)
	if end == nil && j.isNodeLost(observed.Nodes, pod, now) || end.is(v2beta1.AttemptDisrupted) && !isTerminal(pod) && observed.Nodes.hasUnhealthyNode(pod) {
		return nodeLoss(role, pod)
	}
	return end
}

func nodeLoss(role v2beta1.Role, pod *corev1.Pod) *termination {
	end := interrupted(role, pod, v2beta1.AttemptDisrupted, podNodeLost, "its node is not ready")
	end.nodeSuspected = true
	return end
}

func (j Job) workerOnUnhealthyNode(observed Observed) *termination {
	if i := slices.IndexFunc(observed.workers, observed.Nodes.hasUnhealthyNode); i >= 0 {
		return nodeLoss(v2beta1.RoleWorker, observed.workers[i])
	}
	return nil
}

// planForceDeletions removes terminating pods whose kubelet cannot confirm the deletion, once their grace period has passed.
func (j Job) planForceDeletions(plan *Plan, observed Observed, now time.Time) {
	for _, pod := range observed.ownPods() {
		if !j.hasFailurePolicy() || !observed.Nodes.hasUnhealthyNode(pod) || isTerminal(pod) || j.Finished() && pod.DeletionTimestamp == nil {
			continue
		}
		plan.requeueBy(now.Add(nodeRecheckInterval))
		switch deadline := j.nodeDeadline(pod, observed.Nodes.Unhealthy[pod.Spec.NodeName]); {
		case deadline.After(now):
			plan.requeueBy(deadline)
		case pod.DeletionTimestamp == nil || !j.isNodeLost(observed.Nodes, pod, now):
		case pod.DeletionTimestamp.After(now):
			plan.requeueBy(pod.DeletionTimestamp.Time)
		case pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0:
			plan.ForceDelete = append(plan.ForceDelete, pod)
		}
	}
}

// nodeBlocker names an unhealthy node that runs one of the pods, and says what happens next.
func (j Job) nodeBlocker(observed Observed) *readiness.State {
	pods := observed.ownPods()
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return !isTerminal(pod) && observed.Nodes.hasUnhealthyNode(pod) })
	if i < 0 {
		return nil
	}
	pod, ready := pods[i], observed.Nodes.Unhealthy[pods[i].Spec.NodeName]
	problem, next := "is not ready", "the pod will be replaced unless the node recovers"
	switch {
	case ready.Status == "":
		problem, next = "has been deleted", "Kubernetes will delete the pod"
	case !j.hasFailurePolicy():
		next = fmt.Sprintf("if the node is down, run `kubectl delete pod %s --force`; runPolicy.failurePolicy automates this", pod.Name)
	case observed.Nodes.Outage:
		next = "recovery is paused while most nodes are not ready"
	case j.nodeDeadline(pod, ready).IsZero():
		next = "the pod's template tolerates this without a time limit"
	}
	return &readiness.State{Reason: state.ReasonNodeNotReady, Message: fmt.Sprintf("node %s of pod %s %s: %s", pod.Spec.NodeName, pod.Name, problem, next)}
}

func (j Job) recordFailedNode(name string) {
	if name == "" {
		return
	}
	nodes, entry := j.Status.Recovery.FailedNodes, v2beta1.FailedNode{Name: name, Failures: 1}
	if i := slices.IndexFunc(nodes, func(node v2beta1.FailedNode) bool { return node.Name == name }); i >= 0 {
		entry.Failures += nodes[i].Failures
		nodes = slices.Delete(nodes, i, i+1)
	}
	j.Status.Recovery.FailedNodes = lastN(append(nodes, entry), maxFailedNodes)
}

// avoidFailedNodes adds a preference, not a requirement, so that the job still runs if no other node fits.
// A second term ranks the nodes that failed repeatedly below those that failed once.
func (j Job) avoidFailedNodes(pod *corev1.PodSpec) {
	for _, minFailures := range []int32{1, 2} {
		var term corev1.NodeSelectorTerm
		for _, node := range j.Status.Recovery.FailedNodes {
			if node.Failures >= minFailures {
				term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
					Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node.Name},
				})
			}
		}
		if len(term.MatchFields) == 0 {
			return
		}
		pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
		pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
		preferred := &pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
	}
}
