package mpijob

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/mpi"
)

const (
	maxBatch = 64
	// maxPerReconcile keeps the status of a very large job current. Each write triggers another reconcile.
	maxPerReconcile = 512
	// killRanksTimeout allows for the ten one-second tries of the script.
	killRanksTimeout = 20 * time.Second
)

func (r *reconciler) apply(ctx context.Context, job mpi.Job, plan mpi.Plan) error {
	// Dependencies are the children that the pods need, such as the Service and the ConfigMap.
	// They come first, so that a worker is removed from the hostfile and the launcher's Role before its name is free.
	var dependencyErr error
	for _, dependency := range plan.Dependencies {
		// Continuing could bind the launcher to another owner's Role.
		if dependencyErr = r.syncDependency(ctx, job, dependency); dependencyErr != nil {
			break
		}
	}
	deleteErr := inBatches(plan.Delete, func(child client.Object) error { return r.remove(ctx, child) })
	forceErr := inBatches(plan.ForceDelete, func(pod *corev1.Pod) error {
		klog.FromContext(ctx).Info("Force-deleting a pod whose node is lost", "pod", pod.Name, "node", pod.Spec.NodeName)
		return r.remove(ctx, pod, client.GracePeriodSeconds(0))
	})
	if err := cmp.Or(dependencyErr, deleteErr, forceErr); err != nil {
		return err
	}
	// The new launcher's pod starts while the old ranks (MPI processes) are killed. Its init container waits for that.
	var launcherErr error
	if plan.Launcher != nil {
		launcherErr = r.create(ctx, job, plan.Launcher)
	}
	if err := inBatches(plan.KillRanks, func(pod *corev1.Pod) error { return r.killRanks(ctx, job, pod) }); err != nil {
		return cmp.Or(launcherErr, err)
	}
	if err := cmp.Or(launcherErr, inBatches(plan.Edits, func(edit mpi.Edit) error { return r.patch(ctx, edit.From, edit.To) })); err != nil {
		return err
	}
	if err := inBatches(plan.Workers, func(index int) error { return r.create(ctx, job, job.WorkerPod(index)) }); err != nil {
		return fmt.Errorf("%d of %d workers missing: %w", len(plan.Workers), job.Workers(), err)
	}
	return nil
}

// killRanks ends the ranks that an earlier launcher left in a worker. If that fails, it deletes the worker, which is then created again.
func (r *reconciler) killRanks(ctx context.Context, job mpi.Job, pod *corev1.Pod) error {
	execCtx, cancel := context.WithTimeout(ctx, killRanksTimeout)
	defer cancel()
	if err := r.containers.exec(execCtx, pod, job.KillRanks()); err != nil {
		klog.FromContext(ctx).Error(err, "Could not kill the ranks of the previous attempt, so the worker is replaced", "pod", pod.Name)
		return r.remove(ctx, pod)
	}
	klog.FromContext(ctx).Info("Killed the ranks of the previous attempt", "pod", pod.Name)
	marked := pod.DeepCopy()
	job.MarkRanksKilled(marked)
	return r.patch(ctx, pod, marked)
}

// inBatches runs batches of doubling size concurrently. It stops after the first that has an error, so a rejection costs few requests.
func inBatches[T any](items []T, do func(T) error) error {
	items = items[:min(len(items), maxPerReconcile)]
	for size := 1; len(items) > 0; size = min(2*size, maxBatch) {
		errs := make([]error, min(size, len(items)))
		var running sync.WaitGroup
		for i, item := range items[:len(errs)] {
			running.Go(func() { errs[i] = do(item) })
		}
		running.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		items = items[len(errs):]
	}
	return nil
}

func (r *reconciler) syncDependency(ctx context.Context, job mpi.Job, dependency mpi.Dependency) error {
	err := r.host.Get(ctx, client.ObjectKeyFromObject(dependency.Object), dependency.Object)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", r.describe(dependency.Object), err)
	}
	exists := err == nil
	owned := exists && metav1.IsControlledBy(dependency.Object, job)
	switch {
	// Mutate is nil for a dependency that should not exist.
	case dependency.Mutate == nil && owned:
		return r.remove(ctx, dependency.Object)
	case dependency.Mutate == nil, dependency.UpdateOnly && !owned:
		return nil
	case exists && !owned:
		return fmt.Errorf("%s %w", r.describe(dependency.Object), mpi.ErrNameTaken)
	}
	before := dependency.Object.DeepCopyObject().(client.Object)
	if err := dependency.Mutate(); err != nil {
		return err
	}
	if !exists {
		return r.create(ctx, job, dependency.Object)
	}
	return r.patch(ctx, before, dependency.Object)
}

// create relies on fixed names: a child that is not yet in the cache is rejected as a duplicate.
func (r *reconciler) create(ctx context.Context, job mpi.Job, child client.Object) error {
	wanted := labels.Merge(nil, child.GetLabels())
	err := r.host.Create(ctx, child)
	if err == nil {
		klog.FromContext(ctx).Info("Created", "child", r.describe(child))
		return nil
	}
	// A quota may reject the duplicate before its name is checked.
	if r.uncachedHost.Get(ctx, client.ObjectKeyFromObject(child), child) != nil {
		return fmt.Errorf("creating %s: %w", r.describe(child), err)
	}
	if !metav1.IsControlledBy(child, job) {
		return fmt.Errorf("%s %w", r.describe(child), mpi.ErrNameTaken)
	}
	if job.PodLabels().AsSelector().Matches(labels.Set(child.GetLabels())) {
		return nil
	}
	// Without our labels, the cache would never see it.
	labelled := child.DeepCopyObject().(client.Object)
	labelled.SetLabels(labels.Merge(child.GetLabels(), wanted))
	return r.patch(ctx, child, labelled)
}

func (r *reconciler) patch(ctx context.Context, from, to client.Object) error {
	if equality.Semantic.DeepEqual(from, to) {
		return nil
	}
	if err := r.host.Patch(ctx, to, client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("updating %s: %w", r.describe(from), err))
	}
	klog.FromContext(ctx).Info("Updated", "child", r.describe(from))
	return nil
}

// remove deletes the object that was observed, and never a later one of the same name.
func (r *reconciler) remove(ctx context.Context, child client.Object, options ...client.DeleteOption) error {
	options = append(options, client.Preconditions{UID: new(child.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	switch err := r.host.Delete(ctx, child, options...); {
	case err == nil:
		klog.FromContext(ctx).Info("Deleted", "child", r.describe(child))
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		return fmt.Errorf("deleting %s: %w", r.describe(child), err)
	}
	return nil
}

func (r *reconciler) describe(child client.Object) string {
	kind, _ := r.host.GroupVersionKindFor(child) // Every child is in the scheme, or carries its kind.
	return kind.Kind + " " + child.GetName()
}
