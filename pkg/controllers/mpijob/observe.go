package mpijob

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/mpi"
)

// children reads the job's pods and its launcher Job, which may be nil. The caller must not modify them.
func (r *reconciler) children(ctx context.Context, job mpi.Job, uncached bool) ([]corev1.Pod, *batchv1.Job, error) {
	reader, selector := client.Reader(r.host), client.ListOption(client.MatchingFields{podsByJob: job.Name})
	if uncached {
		reader, selector = r.uncachedHost, client.MatchingLabels(job.PodLabels())
	}
	// The Job is read first, so that the pods are at least as recent as its conditions.
	launcher := &batchv1.Job{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: job.LauncherName()}, launcher); apierrors.IsNotFound(err) {
		launcher = nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("reading the launcher: %w", err)
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(job.Namespace), selector, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("listing the pods: %w", err)
	}
	return pods.Items, launcher, nil
}

// nodeHealth checks the given nodes in the cache. With uncached, it confirms each unhealthy one with the API server.
func (r *reconciler) nodeHealth(ctx context.Context, names []string, uncached bool) (mpi.Nodes, error) {
	health := mpi.Nodes{Unhealthy: map[string]corev1.NodeCondition{}}
	for _, name := range names {
		ready, unhealthy, err := checkNode(ctx, r.host, name)
		if unhealthy && uncached {
			ready, unhealthy, err = checkNode(ctx, r.uncachedHost, name)
		}
		if err != nil {
			return health, fmt.Errorf("reading node %s: %w", name, err)
		}
		if unhealthy {
			health.Unhealthy[name] = ready
		}
	}
	if len(health.Unhealthy) == 0 {
		return health, nil
	}
	var nodes corev1.NodeList
	if err := r.host.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return health, fmt.Errorf("listing the nodes: %w", err)
	}
	// An outage means that so many nodes are not ready that the control plane's network is the likely cause.
	health.Outage = mpi.IsOutage(nodes.Items)
	return health, nil
}

func checkNode(ctx context.Context, reader client.Reader, name string) (ready corev1.NodeCondition, unhealthy bool, err error) {
	node := &corev1.Node{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return ready, apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	ready, unhealthy = mpi.NotReadyCondition(node)
	return ready, unhealthy, nil
}

// latestWarning returns the message of a child's current Warning Event, if the child has had time to start.
func (r *reconciler) latestWarning(ctx context.Context, child metav1.Object) (string, error) {
	if child == nil || r.now().Sub(child.GetCreationTimestamp().Time) < mpi.EventDelay {
		return "", nil
	}
	if message, known := r.warnings.Get(child.GetUID()); known {
		return message.(string), nil
	}
	var events corev1.EventList
	if err := r.uncachedHost.List(ctx, &events, client.InNamespace(child.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(child.GetUID())}); err != nil {
		return "", fmt.Errorf("listing the Events of %s: %w", child.GetName(), err)
	}
	message := mpi.CurrentWarning(events.Items, r.now())
	r.warnings.Set(child.GetUID(), message, mpi.EventDelay)
	return message, nil
}
