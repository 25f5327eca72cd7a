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

// children reads the job's pods and its launcher Job, which may be nil. Neither may be changed.
func (r *reconciler) children(ctx context.Context, job mpi.Job, fresh bool) ([]corev1.Pod, *batchv1.Job, error) {
	reader, selector := client.Reader(r.host), client.ListOption(client.MatchingFields{podsByJob: job.Name})
	if fresh {
		reader, selector = r.freshHost, client.MatchingLabels(job.PodLabels())
	}
	// The Job is read first, so that its pods are never older than its verdict on them.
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

// latestWarning returns what a child's Events say is wrong with it, if it has had time to start.
func (r *reconciler) latestWarning(ctx context.Context, child metav1.Object) (string, error) {
	if child == nil || r.now().Sub(child.GetCreationTimestamp().Time) < mpi.EventDelay {
		return "", nil
	}
	if message, known := r.warnings.Get(child.GetUID()); known {
		return message.(string), nil
	}
	var events corev1.EventList
	if err := r.freshHost.List(ctx, &events, client.InNamespace(child.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(child.GetUID())}); err != nil {
		return "", fmt.Errorf("listing the Events of %s: %w", child.GetName(), err)
	}
	message := mpi.CurrentWarning(events.Items, r.now())
	r.warnings.Set(child.GetUID(), message, mpi.EventDelay)
	return message, nil
}
