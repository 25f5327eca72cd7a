package kfdef

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// resyncPeriod is how soon a change is noticed that no watch reports, as in a Secret that feeds a parameter.
const resyncPeriod = 5 * time.Minute

type reconciler struct {
	client client.Client
	// reader is uncached: a stale status.inventory, the list of applied objects, would lose some of them.
	reader client.Reader
	events record.EventRecorder
	caches caches
	// Both are nil when the server runs without a cluster.
	renderer *kfdef.Renderer
	cluster  *apply.Cluster
}

// reconciliation holds the state of one reconcile.
type reconciliation struct {
	*reconciler
	*cache
	object *kfdefv1.KfDef
	// stored is the status as it was last read or written.
	stored *kfdefv1.KfDefStatus
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := &kfdefv1.KfDef{}
	if err := r.reader.Get(ctx, request.NamespacedName, object); apierrors.IsNotFound(err) {
		r.forget(request)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	v := &reconciliation{reconciler: r, cache: r.caches.begin(object, cancel), object: object, stored: object.Status.DeepCopy()}
	// An object from an older release has no status.renderMode.
	object.Status.RenderMode = object.EffectiveRenderMode()
	act := v.install
	if object.DeletionTimestamp != nil {
		act = v.uninstall
	}
	managed := len(object.Status.Inventory)
	problems, err := act(ctx)
	switch {
	case errors.Is(ctx.Err(), context.Canceled), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The KfDef has changed during this reconcile.
		return reconcile.Result{RequeueAfter: minRetryDelay}, nil
	case err != nil:
		return reconcile.Result{}, err
	case slices.ContainsFunc(problems, needsRetry):
		return reconcile.Result{RequeueAfter: v.retryDelay(len(object.Status.Inventory) != managed)}, nil
	}
	v.failingSince = time.Time{}
	if interval := object.Spec.Interval; interval != nil && kfdef.CheckActive(r.cluster, object) == nil {
		return reconcile.Result{RequeueAfter: min(resyncPeriod, max(minRetryDelay, v.renders.UntilRefetch(interval.Duration)))}, nil
	}
	return reconcile.Result{RequeueAfter: resyncPeriod}, nil
}

// needsRetry is false if a watch event will signal that the problem is resolved.
// An Unapplied problem is one with applying or deleting an object, and not with its health.
func needsRetry(problem apply.Problem) bool {
	return problem.Unapplied() && problem.Reason != apply.ReasonWaitingForDependency || problem.Reason == apply.ReasonWaitingForServiceAccount
}

func (r *reconciler) forget(request reconcile.Request) {
	r.caches.forget(request.NamespacedName)
	if r.cluster != nil {
		r.cluster.Forget(request.NamespacedName)
	}
}

func (v *reconciliation) install(ctx context.Context) ([]apply.Problem, error) {
	if problem := kfdef.CheckAccess(v.cluster, v.object); problem != nil {
		return nil, v.reportIdle(ctx, problem)
	}
	// A sync applies or deletes the KfDef's objects, impersonating the user in status.actingIdentity.
	sync, err := v.cluster.NewSync(v.object, &v.applied)
	if err != nil {
		return nil, err
	}
	kfdef.RecordSecretVersions(ctx, v.object, sync.Secrets)
	if suspended := kfdef.CheckActive(v.cluster, v.object); suspended != nil {
		v.cluster.Forget(client.ObjectKeyFromObject(v.object))
		return nil, v.reportIdle(ctx, suspended)
	}
	if err := v.save(ctx); err != nil {
		return nil, err
	}
	if controllerutil.AddFinalizer(v.object, kfdefv1.Finalizer) {
		if err := v.client.Update(ctx, v.object); err != nil {
			return nil, err
		}
	}
	// A revision is the rendered form of the KfDef: the objects of each application.
	revision, err := v.renderer.Render(ctx, v.object, sync.Secrets, &v.renders)
	if err != nil {
		return nil, err
	}
	sync.Redact, sync.RetryFailedJobs = revision.Redactor(), revision.RefetchRequested
	problems, err := sync.Apply(ctx, revision.Applications, func() error {
		revision.ReportApplying(v.object, time.Now())
		return v.save(ctx)
	})
	if err != nil {
		return nil, err
	}
	revision.Report(v.object, problems, sync.Warnings, time.Now())
	if err := v.save(ctx); err != nil {
		return nil, err
	}
	v.reportRetained(ctx, sync)
	return slices.Concat(revision.Problems, problems), nil
}

func (v *reconciliation) reportIdle(ctx context.Context, why *apply.Problem) error {
	kfdef.ReportIdle(v.object, why.Reason, why.Message, time.Now())
	return v.save(ctx)
}

// uninstall needs no source: it works from status.inventory.
func (v *reconciliation) uninstall(ctx context.Context) ([]apply.Problem, error) {
	if !controllerutil.ContainsFinalizer(v.object, kfdefv1.Finalizer) {
		return nil, nil
	}
	var problems []apply.Problem
	switch problem := kfdef.CheckAccess(v.cluster, v.object); {
	case len(v.object.Status.Inventory) == 0 || v.object.Spec.DeletionPolicy == kfdefv1.DeletionPolicyOrphan:
	case problem != nil:
		problems = append(problems, *problem)
	default:
		sync, err := v.cluster.NewSync(v.object, &v.applied)
		if err != nil {
			return nil, err
		}
		if problems, err = sync.Delete(ctx); err != nil {
			return nil, err
		}
		v.reportRetained(ctx, sync)
	}
	if len(problems) > 0 {
		kfdef.ReportProblems(v.object, problems, time.Now())
		return problems, v.save(ctx)
	}
	controllerutil.RemoveFinalizer(v.object, kfdefv1.Finalizer)
	if err := v.client.Update(ctx, v.object); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).Info("Removed the finalizer", "deletionPolicy", v.object.Spec.DeletionPolicy)
	v.events.Event(v.object, corev1.EventTypeNormal, "KfDefDeletionSuccessful", "the KfDef is deleted")
	return nil, nil
}

// reportRetained names the objects that were left in the cluster instead of being deleted.
// It also logs, since a terminating namespace accepts no Events.
func (v *reconciliation) reportRetained(ctx context.Context, sync *apply.Sync) {
	var notes []string
	for _, retained := range sync.Retained {
		note := sync.Redact(retained.String())
		klog.FromContext(ctx).Info("Retained an object", "reason", note)
		notes = append(notes, note)
	}
	if len(notes) > 0 {
		v.events.Event(v.object, corev1.EventTypeNormal, "Spared", readiness.Truncate(strings.Join(notes, "; ")))
	}
}

// save writes the status if it has changed, and then reports a new Ready reason in an Event and in the log.
func (v *reconciliation) save(ctx context.Context) error {
	before := v.stored
	if equality.Semantic.DeepEqual(before, &v.object.Status) {
		return nil
	}
	if err := v.client.Status().Update(ctx, v.object); err != nil {
		return err
	}
	v.stored = v.object.Status.DeepCopy()
	was, is := condition.Find(before.Conditions, condition.Ready), condition.Find(v.stored.Conditions, condition.Ready)
	if is == nil || was != nil && was.Reason == is.Reason && was.ObservedGeneration == is.ObservedGeneration {
		return nil
	}
	klog.FromContext(ctx).Info("The Ready condition changed", "status", is.Status, "reason", is.Reason, "message", is.Message)
	switch failed := condition.IsTrue(v.stored.Conditions, kfdefv1.ConditionDegraded); {
	case is.Status == metav1.ConditionTrue:
		v.events.Event(v.object, corev1.EventTypeNormal, "KfDefCreationSuccessful", is.Message)
	case failed && v.object.DeletionTimestamp != nil:
		v.events.Event(v.object, corev1.EventTypeWarning, "KfDefDeletionFailed", is.Message)
	case failed:
		v.events.Event(v.object, corev1.EventTypeWarning, is.Reason, is.Message)
	default:
		v.events.Event(v.object, corev1.EventTypeNormal, is.Reason, is.Message)
	}
	return nil
}
