// Package cascade does the garbage collector's work for the MPIJobs that were migrated from a CRD in another API version.
// See crdmigration.CascadeKey for why the garbage collector cannot.
package cascade

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// recheckInterval is how often a foreground deletion looks for remaining children.
const recheckInterval = 2 * time.Second

var kind = kinds.MPIJob.Names.Preferred()

func newJob() *metav1.PartialObjectMetadata {
	job := &metav1.PartialObjectMetadata{}
	job.SetGroupVersionKind(kind)
	return job
}

// Setup adds the controller. It has its own cache, which holds only the marked jobs: those with the label crdmigration.CascadeKey.
func Setup(env controllers.Environment) error {
	if env.Host == nil {
		return nil
	}
	children, err := host.NewClient(env.Host)
	if err != nil {
		return err
	}
	marked, err := cache.New(env.Manager.GetConfig(), cache.Options{
		Scheme: env.Manager.GetScheme(), Mapper: env.Manager.GetRESTMapper(),
		DefaultLabelSelector: labels.Set{crdmigration.CascadeKey: "true"}.AsSelector(),
	})
	if err != nil {
		return err
	}
	if err := env.Manager.Add(marked); err != nil {
		return err
	}
	return env.Complete(builder.ControllerManagedBy(env.Manager).Named("cascade").
		WatchesRawSource(source.Kind(marked, newJob(), &handler.TypedEnqueueRequestForObject[*metav1.PartialObjectMetadata]{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, ReconciliationTimeout: time.Minute, LogConstructor: controllers.LogConstructor("cascade")}),
		&reconciler{marked: marked, jobs: env.Manager.GetClient(), children: children})
}

type reconciler struct {
	marked   client.Reader
	jobs     client.Writer
	children client.Client
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job := newJob()
	if err := r.marked.Get(ctx, request.NamespacedName, job); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if job.DeletionTimestamp == nil || !controllerutil.ContainsFinalizer(job, crdmigration.CascadeKey) {
		return reconcile.Result{}, nil
	}
	blocked, err := r.deleteOrOrphanChildren(ctx, job)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("deleting or orphaning the job's children: %w", err)
	}
	if blocked {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	patch := client.MergeFromWithOptions(job.DeepCopy(), client.MergeFromWithOptimisticLock{})
	for _, finalizer := range []string{crdmigration.CascadeKey, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		controllerutil.RemoveFinalizer(job, finalizer)
	}
	log.FromContext(ctx).Info("Removing the finalizers of a job that was migrated from a CRD")
	return reconcile.Result{}, client.IgnoreNotFound(r.jobs.Patch(ctx, job, patch))
}

// deleteOrOrphanChildren deletes or orphans the job's children. It reports whether a foreground deletion must wait for any of them.
func (r *reconciler) deleteOrOrphanChildren(ctx context.Context, job *metav1.PartialObjectMetadata) (blocked bool, err error) {
	orphan := controllerutil.ContainsFinalizer(job, metav1.FinalizerOrphanDependents)
	propagation := metav1.DeletePropagationBackground
	if controllerutil.ContainsFinalizer(job, metav1.FinalizerDeleteDependents) {
		propagation = metav1.DeletePropagationForeground
	}
	err = host.EachChild(ctx, r.children, host.ChildKinds, kind.GroupKind(), func(child *host.Child, reference int) error {
		owner, logger := child.OwnerReferences[reference], log.FromContext(ctx).WithValues("kind", child.Kind, "name", child.Name)
		if owner.UID != job.UID {
			return nil
		}
		// The garbage collector also keeps a child that has another owner.
		if orphan || len(child.OwnerReferences) > 1 {
			logger.Info("Removing a child's owner reference")
			return host.EditChild(ctx, r.children, child, func() { child.OwnerReferences = slices.Delete(child.OwnerReferences, reference, reference+1) })
		}
		blocked = blocked || propagation == metav1.DeletePropagationForeground && ptr.Deref(owner.BlockOwnerDeletion, false)
		if child.DeletionTimestamp != nil {
			return nil
		}
		logger.Info("Deleting a child")
		return r.children.Delete(ctx, child, client.PropagationPolicy(propagation), client.Preconditions{UID: &child.UID})
	}, client.InNamespace(job.Namespace), client.MatchingLabels(kinds.MPIJob.Plugin.ChildSelector(job.Name)))
	return blocked, err
}
