package statustree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Child is an object in the cluster that matches the parent's label selector. It may belong to another owner.
type Child struct {
	// Kind is in lower case.
	Kind string
	metav1.Object
}

// MPIJob adds a job's pods and other children to its tree.
func MPIJob(tree *Tree, object *v2beta1.MPIJob, children []Child) {
	job := mpi.Job{MPIJob: object}
	// A running job is ready, but --watch waits for it to finish.
	tree.EndsWatch = tree.EndsWatch && state.OfMPIJob(object) != state.Running
	tree.Children = ownedBy(job, children)
	if !job.Finished() {
		tree.Detail = fmt.Sprintf("%d/%d workers ready", readyWorkers(job, children), job.Workers())
	}
	if retries := job.Status.Attempt.Retries; retries > 0 {
		tree.Detail = joinNonEmpty(tree.Detail, fmt.Sprintf("retries used: %d", retries))
	}
	tree.Notes = slices.Concat(tree.Notes, exitNote("last launcher exit", job.Status.LastLauncherExit), exitNote("last worker loss", job.Status.LastWorkerLoss))
}

// readyWorkers counts the ready worker pods. If the user cannot list pods, it returns the number of active workers in the status.
func readyWorkers(job mpi.Job, children []Child) int {
	seen, ready := 0, 0
	for _, child := range children {
		if pod, ok := child.Object.(*corev1.Pod); ok && metav1.IsControlledBy(pod, job) && pod.Name != job.LauncherName() {
			if seen++; mpi.PodState(pod).Level == readiness.Ready {
				ready++
			}
		}
	}
	if seen == 0 {
		return int(ptr.Deref(job.Status.ReplicaStatuses.Worker, v2beta1.ReplicaStatus{}).Active)
	}
	return ready
}

func ownedBy(owner metav1.Object, children []Child) []Node {
	var nodes []Node
	for _, child := range children {
		if !metav1.IsControlledBy(child, owner) {
			continue
		}
		node := Node{Name: child.Kind + "/" + child.GetName()}
		if pod, ok := child.Object.(*corev1.Pod); ok {
			podState := mpi.PodState(pod)
			node.State, node.Level, node.Detail = podState.Reason, podState.Level, joinNonEmpty(labelled("on", pod.Spec.NodeName), podState.Message)
		} else if child.Kind == "job" {
			node.Children = ownedBy(child, children)
		}
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		// Comparing lengths first sorts worker-2 before worker-10.
		return cmp.Or(sortOrder(a)-sortOrder(b), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
	return nodes
}

// sortOrder puts the launcher first, then the workers, then the other children.
func sortOrder(n Node) int {
	isPod := strings.HasPrefix(n.Name, "pod/")
	switch {
	case strings.HasPrefix(n.Name, "job/"), isPod && strings.HasSuffix(n.Name, "-launcher"):
		return 0
	case isPod:
		return 1
	}
	return 2
}

func exitNote(title string, exit *v2beta1.PodExit) []string {
	if exit == nil {
		return nil
	}
	var code string
	if exit.ExitCode != nil {
		code = fmt.Sprintf("exit code %d", *exit.ExitCode)
	}
	return []string{title + ": " + joinNonEmpty(exit.Pod, exit.Reason, code)}
}
