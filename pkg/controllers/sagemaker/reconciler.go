package sagemaker

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Reconciler reconciles the objects of one kind.
type Reconciler[T client.Object] struct {
	lifecycle.Dependencies
	Kind lifecycle.Kind[T]
	// Client must not be cached, because a reconcile relies on what the previous one recorded.
	Client   client.Client
	Poller   *Poller
	Recorder record.EventRecorder

	// backoffs maps the key of each requeued object to its *backoff.
	backoffs sync.Map
}

// Reconcile implements reconcile.Reconciler. A failure in AWS is reported in the status, and is not an error.
func (r *Reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	after, err := r.reconcile(ctx, request.NamespacedName, r.Poller.unwatch(request.NamespacedName))
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: shortestDelay(r.Connector.PollInterval)}, nil
	}
	if after == 0 {
		r.backoffs.Delete(request.NamespacedName)
	}
	return reconcile.Result{RequeueAfter: after}, client.IgnoreNotFound(err)
}

func (r *Reconciler[T]) reconcile(ctx context.Context, key client.ObjectKey, previous driftCheckState) (time.Duration, error) {
	obj := r.Kind.New()
	if err := r.Client.Get(ctx, key, obj); err != nil {
		return 0, err
	}
	spec, _, _ := r.Kind.Common(obj)
	deleting := obj.GetDeletionTimestamp() != nil
	if deleting && (spec.DeletionPolicy == v1.DeletionPolicyRetain || !r.Kind.NeedsCleanup(obj) || !controllerutil.ContainsFinalizer(obj, v1.Finalizer)) {
		return 0, r.editFinalizers(ctx, obj, controllerutil.RemoveFinalizer)
	}
	if !deleting {
		if err := r.editFinalizers(ctx, obj, controllerutil.AddFinalizer); err != nil {
			return 0, err
		}
	}

	writer := newStatusWriter(r, obj)
	rec := r.Kind.Begin(r.Dependencies, obj, writer.saveStatus)
	rec.DriftCheckDue = rec.DriftCheckDue || previous.requested
	outcome, err := r.Kind.Run(ctx, rec, obj)
	failure, isAWSError := errors.AsType[*sagemaker.Error](err)
	if err != nil && !isAWSError {
		return 0, err
	}
	if deleting && outcome.Done {
		r.recordEvents(obj, rec.Events)
		return 0, r.editFinalizers(ctx, obj, controllerutil.RemoveFinalizer)
	}
	if isAWSError {
		if outcome = lifecycle.OutcomeOf(failure); deleting && !failure.Reason.IsRetryable() {
			outcome.Message += ". To delete the object and leave its resources in SageMaker, set spec.deletionPolicy to Retain"
		}
	}
	if err := writer.finish(ctx, rec, outcome.State, failure); err != nil {
		return 0, err
	}
	if rec.RetryLaterErr != nil {
		klog.FromContext(ctx).Info("Requeueing to retry a failed call that does not affect readiness", "reason", sagemaker.ReasonOf(rec.RetryLaterErr))
		outcome.Watch, outcome.Done = nil, false
	}
	// A Watch means that there is nothing to do until the poller sees the resource change in AWS.
	if outcome.Watch != nil && !outcome.Done {
		r.Poller.Watch(key, rec.AWS, *outcome.Watch, previous.last)
	}
	return r.requeue(obj, rec, outcome, isAWSError || rec.RetryLaterErr != nil), nil
}

// requeue returns the time until the next reconcile, or 0 if the poller or an edit will trigger it.
func (r *Reconciler[T]) requeue(obj T, rec *lifecycle.Reconciliation, outcome lifecycle.Outcome, failed bool) time.Duration {
	if outcome.Done {
		return 0
	}
	key, delays := client.ObjectKeyFromObject(obj), &backoff{generation: obj.GetGeneration(), pollInterval: r.Connector.PollInterval}
	if stored, ok := r.backoffs.Load(key); ok && stored.(*backoff).generation == delays.generation {
		delays = stored.(*backoff)
	}
	r.backoffs.Store(key, delays)
	return wait.Jitter(delays.next(outcome, failed, len(rec.Events) > 0), 0.25)
}

func (r *Reconciler[T]) editFinalizers(ctx context.Context, obj T, edit func(client.Object, string) bool) error {
	before := obj.DeepCopyObject().(T)
	if !edit(obj, v1.Finalizer) {
		return nil
	}
	klog.FromContext(ctx).Info("Updating the finalizer", "present", controllerutil.ContainsFinalizer(obj, v1.Finalizer))
	return r.Client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
