package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/internal/storage/recovery/observeonly"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// ReasonAwaitingRelease is the reason in the Ready condition of an object whose next step is blocked by a recovery hold:
// a marker, set after a restore, that lets the controllers only observe the object until it is released.
// A step is a write that the hold blocks: any write to the cluster or to AWS, or the deletion of the object.
const ReasonAwaitingRelease = "AwaitingRelease"

const (
	// observeInterval is the longest time between two reconciles of an object with a hold.
	observeInterval = 30 * time.Second
	// statusDelay is the time from a status write to the reconcile that shows what follows from it.
	statusDelay   = time.Second
	maxStepsShown = 5
)

// holdStore is the part of recovery.Holds that a guard uses.
type holdStore interface {
	Get(id string) (recovery.Hold, bool)
	Update(context.Context, recovery.Hold) error
	Replace(ctx context.Context, removed, added []recovery.Hold) error
	OnRelease(context.Context, func(recovery.Hold))
}

// guard wraps a reconciler, and runs it observe-only for each object that has a recovery hold.
type guard struct {
	next      reconcile.Reconciler
	kind      *kinds.Kind
	secondary bool
	holds     holdStore
	reader    client.Reader
	writer    client.StatusClient
	now       func() time.Time

	// searched is set after the first search for orphaned resources, which can add steps to a held object.
	searched atomic.Bool
	// dryRuns holds the UIDs of the objects whose reconcile is a dry run at the moment.
	dryRuns sync.Map
}

func (g *guard) enqueueReleased(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	g.holds.OnRelease(ctx, func(hold recovery.Hold) {
		if hold.Kind() == g.kind.Singular() && hold.Object.Name != "" {
			queue.Add(reconcile.Request{NamespacedName: hold.Object})
		}
	})
	return nil
}

// Reconcile implements reconcile.Reconciler.
func (g *guard) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hold, held := g.holds.Get(recovery.ObjectID(g.kind.Singular(), request.NamespacedName))
	switch {
	case !held:
		return g.next.Reconcile(ctx, request)
	// The store lacks the object, and has only a stub that keeps its pods from being garbage collected.
	case hold.State == recovery.Missing:
		return reconcile.Result{RequeueAfter: observeInterval}, nil
	case !g.searched.Load():
		return reconcile.Result{RequeueAfter: statusDelay}, nil
	}
	object := g.kind.New()
	err := g.reader.Get(ctx, request.NamespacedName, object)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if err != nil || hold.UID != "" && hold.UID != object.GetUID() {
		// The held object has been deleted. Removing its hold enqueues the name again.
		return reconcile.Result{}, g.holds.Replace(ctx, []recovery.Hold{hold}, nil)
	}
	return g.observe(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("observeOnly", true)), hold, object)
}

// observe first reconciles as a dry run, because a controller records a step in the status before it takes it.
// If no external write follows, it reconciles again and lets the status be written.
func (g *guard) observe(ctx context.Context, hold recovery.Hold, object kinds.Object) (reconcile.Result, error) {
	request := reconcile.Request{NamespacedName: hold.Object}
	recorder := &observeonly.Recorder{DryRun: true}
	result, err := g.dryRun(observeonly.With(ctx, recorder), request, object)
	outcome := recorder.Outcome()
	if len(outcome.Steps) == 0 && outcome.WroteObject {
		recorder = &observeonly.Recorder{}
		result, err = g.next.Reconcile(observeonly.With(ctx, recorder), request)
		outcome = recorder.Outcome()
		outcome.WroteObject = true
	}
	switch {
	case len(outcome.Steps) > 0:
		return reconcile.Result{RequeueAfter: observeInterval}, g.reportWaiting(ctx, hold, object, outcome.Steps)
	case err != nil:
		return reconcile.Result{}, err
	case g.secondary:
		return result, nil
	case outcome.WroteObject:
		return reconcile.Result{RequeueAfter: statusDelay}, nil
	case !outcome.ReadFailed && g.isSettled(object):
		klog.FromContext(ctx).Info("Released the recovery hold, because the object matches the external state")
		return result, g.holds.Replace(ctx, []recovery.Hold{hold}, nil)
	}
	if result.RequeueAfter == 0 || result.RequeueAfter > observeInterval {
		result.RequeueAfter = observeInterval
	}
	if ready := readiness.Of(*g.kind.Conditions(object)); ready.Reason != ReasonAwaitingRelease {
		hold.State, hold.Detail = recovery.Observing, fmt.Sprintf("none yet; it is %s (%s)", g.kind.State(object), ready.Reason)
	}
	return result, g.holds.Update(ctx, hold)
}

func (g *guard) dryRun(ctx context.Context, request reconcile.Request, object kinds.Object) (reconcile.Result, error) {
	g.dryRuns.Store(object.GetUID(), nil)
	defer g.dryRuns.Delete(object.GetUID())
	return g.next.Reconcile(ctx, request)
}

// isSettled reports whether the controller has nothing left to do. In any other state, such as a backoff or a rollout,
// a step that stale data has caused may still follow.
func (g *guard) isSettled(object kinds.Object) bool {
	conditions := *g.kind.Conditions(object)
	// During an AWS outage, Ready keeps its last value and Synced is False.
	if synced := condition.Find(conditions, sagemakerv1.ConditionSynced); synced != nil && synced.Status == metav1.ConditionFalse {
		return false
	}
	return readiness.Of(conditions).Reason != ReasonAwaitingRelease &&
		slices.Contains([]state.State{state.Running, state.Suspended, state.Succeeded, state.Failed}, g.kind.State(object))
}

func (g *guard) reportWaiting(ctx context.Context, hold recovery.Hold, object kinds.Object, steps []string) error {
	next := strings.Join(steps[:min(len(steps), maxStepsShown)], "; ")
	if len(steps) > maxStepsShown {
		next += fmt.Sprintf("; and %d more", len(steps)-maxStepsShown)
	}
	if hold.Detail != next {
		klog.FromContext(ctx).Info("Waiting for the recovery hold to be released", "nextStep", next)
	}
	hold.State, hold.Detail = recovery.Waiting, next
	if err := g.holds.Update(ctx, hold); err != nil {
		return err
	}
	stored := object.DeepCopyObject()
	readiness.Report(g.kind.Conditions(object), readiness.State{Level: readiness.Stalled, Reason: ReasonAwaitingRelease, Message: fmt.Sprintf(
		"the store was restored, so this object may be out of date. Its next step is: %s. Correct the spec, or run: mlplane recovery release %s", next, hold.ID),
	}, object.GetGeneration(), g.now())
	if equality.Semantic.DeepEqual(stored, object) {
		return nil
	}
	return g.writer.Status().Update(ctx, object)
}

// guardedRecorder drops the Events of a dry run.
type guardedRecorder struct {
	record.EventRecorder
	guard *guard
}

func (r guardedRecorder) Event(object runtime.Object, eventType, reason, message string) {
	r.AnnotatedEventf(object, nil, eventType, reason, "%s", message)
}

func (r guardedRecorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.AnnotatedEventf(object, nil, eventType, reason, format, args...)
}

func (r guardedRecorder) AnnotatedEventf(object runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any) {
	if metadata, ok := object.(metav1.Object); ok {
		if _, dryRun := r.guard.dryRuns.Load(metadata.GetUID()); dryRun {
			return
		}
	}
	r.EventRecorder.AnnotatedEventf(object, annotations, eventType, reason, format, args...)
}
