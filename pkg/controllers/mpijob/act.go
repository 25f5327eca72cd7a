package mpijob

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/mpi"
)

const (
	maxBatch = 64
	// maxPerPass keeps a huge job's status, and its response to edits, current. Each write brings on another pass.
	maxPerPass = 512
)

func (r *reconciler) act(ctx context.Context, job mpi.Job, plan mpi.Plan) error {
	// Parts come first, so that a worker leaves the hostfile and the launcher's rights before it gives up its name.
	var partErr error
	for _, part := range plan.Parts {
		// Going on could bind the launcher to someone else's Role.
		if partErr = r.syncPart(ctx, job, part); partErr != nil {
			break
		}
	}
	if err := cmp.Or(partErr, inBatches(plan.Delete, func(child client.Object) error { return r.remove(ctx, child) })); err != nil {
		return err
	}
	for _, edit := range plan.Edits {
		if err := r.patch(ctx, edit.From, edit.To); err != nil {
			return err
		}
	}
	if plan.Launcher != nil {
		if err := r.create(ctx, job, plan.Launcher); err != nil {
			return err
		}
	}
	if err := inBatches(plan.Workers, func(index int) error { return r.create(ctx, job, job.WorkerPod(index)) }); err != nil {
		return fmt.Errorf("%d of %d workers missing: %w", len(plan.Workers), job.Workers(), err)
	}
	return nil
}

// inBatches works concurrently, doubling each batch. It stops after the first that has an error, so a refusal costs few requests.
func inBatches[T any](items []T, do func(T) error) error {
	items = items[:min(len(items), maxPerPass)]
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

func (r *reconciler) syncPart(ctx context.Context, job mpi.Job, part mpi.Part) error {
	err := r.host.Get(ctx, client.ObjectKeyFromObject(part.Object), part.Object)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", r.describe(part.Object), err)
	}
	exists := err == nil
	owned := exists && metav1.IsControlledBy(part.Object, job)
	switch {
	case part.Fill == nil && owned:
		return r.remove(ctx, part.Object)
	case part.Fill == nil:
		return nil
	case exists && !owned:
		return fmt.Errorf("%s %w", r.describe(part.Object), mpi.ErrNameTaken)
	}
	before := part.Object.DeepCopyObject().(client.Object)
	if err := part.Fill(); err != nil {
		return err
	}
	if !exists {
		return r.create(ctx, job, part.Object)
	}
	return r.patch(ctx, before, part.Object)
}

// create relies on fixed names: a child that the cache has yet to see is refused as a duplicate.
func (r *reconciler) create(ctx context.Context, job mpi.Job, child client.Object) error {
	wanted := labels.Merge(nil, child.GetLabels())
	err := r.host.Create(ctx, child)
	if err == nil {
		return nil
	}
	// A quota may refuse the duplicate before its name is looked at.
	if r.freshHost.Get(ctx, client.ObjectKeyFromObject(child), child) != nil {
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
	if err := r.host.Patch(ctx, to, client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("updating %s: %w", r.describe(from), err)
	}
	return nil
}

// remove deletes the very object that was observed, and never a successor of the same name.
func (r *reconciler) remove(ctx context.Context, child client.Object) error {
	err := r.host.Delete(ctx, child, client.Preconditions{UID: new(child.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", r.describe(child), err)
	}
	return nil
}

func (r *reconciler) describe(child client.Object) string {
	kind, _ := r.host.GroupVersionKindFor(child) // Every child is in the scheme, or carries its kind.
	return kind.Kind + " " + child.GetName()
}
