package sagemaker

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// heartbeatInterval is the age at which lastCheckTime is updated although nothing else has changed.
const heartbeatInterval = 5 * time.Minute

// statusWriter stores the status of one object during one reconcile.
type statusWriter[T client.Object] struct {
	*Reconciler[T]
	obj, stored T
}

func newStatusWriter[T client.Object](r *Reconciler[T], obj T) *statusWriter[T] {
	return &statusWriter[T]{r, obj, obj.DeepCopyObject().(T)}
}

func (w *statusWriter[T]) changed() bool { return !equality.Semantic.DeepEqual(w.obj, w.stored) }

func (w *statusWriter[T]) saveStatus(ctx context.Context) error {
	if !w.changed() {
		return nil
	}
	// The response is decoded into a copy, because the reconcile holds pointers into the status.
	reply := w.obj.DeepCopyObject().(T)
	if err := w.Client.Status().Update(ctx, reply); err != nil {
		return fmt.Errorf("recording the next step: %w", err)
	}
	w.obj.SetResourceVersion(reply.GetResourceVersion())
	w.stored = w.obj.DeepCopyObject().(T)
	return nil
}

// finish reports the outcome of the reconcile.
func (w *statusWriter[T]) finish(ctx context.Context, rec *lifecycle.Reconciliation, state readiness.State, failure *sagemaker.Error) error {
	_, status, sageMakerStatus := w.Kind.Common(w.obj)
	before := ptr.Deref(condition.Find(status.Conditions, condition.Ready), condition.Condition{})
	syncedBefore := ptr.Deref(condition.Find(status.Conditions, v1.ConditionSynced), condition.Condition{})
	generation, now := w.obj.GetGeneration(), w.Clock.Now()

	// queued means that the call only has to wait: for the client-side rate limit, or for AWS to show an earlier write (StaleRead).
	queued := failure != nil && (failure.Reason == sagemaker.RateLimited || failure.Reason == sagemaker.StaleRead)
	if failure == nil || before.ObservedGeneration != generation || !keepsReadiness(status.Conditions, failure.Reason, rec.Described) {
		readiness.Report(&status.Conditions, state, generation, now)
	}
	if !queued {
		w.reportSync(status, sageMakerStatus, failure)
	}
	if *sageMakerStatus == "" {
		*sageMakerStatus = lifecycle.InitialStatus
	}
	status.ObservedGeneration = generation
	if rec.Described && (w.changed() || status.LastCheckTime == nil || now.Sub(status.LastCheckTime.Time) >= heartbeatInterval) {
		status.LastCheckTime = rec.Now()
	}
	if err := w.patch(ctx); err != nil {
		return err
	}

	w.recordEvents(w.obj, rec.Events)
	if ready := readiness.Of(status.Conditions); ready.Reason != before.Reason || ready.Message != before.Message {
		klog.FromContext(ctx).Info("Readiness changed", "ready", ready.Status, "reason", ready.Reason, "message", ready.Message)
	} else if failure != nil && !queued && syncedBefore.Message != readiness.Truncate(failure.Message) {
		klog.FromContext(ctx).Info("Retrying a failed call to AWS", "reason", failure.Reason, "message", failure.Message)
	}
	switch {
	case queued:
	case failure != nil && syncedBefore.Message != readiness.Truncate(failure.Message), failure == nil && state.Level == readiness.Stalled && before.Reason != state.Reason:
		w.Recorder.Event(w.obj, corev1.EventTypeWarning, state.Reason, readiness.Truncate(state.Message))
	case failure == nil && state.Level == readiness.Ready && before.Status != metav1.ConditionTrue:
		w.Recorder.Event(w.obj, corev1.EventTypeNormal, state.Reason, state.Message)
	}
	return nil
}

// keepsReadiness reports whether a failed call leaves the Ready condition as it is. An outage of AWS does not change
// the readiness of a ready or stalled resource, and waiting for the rate limit or for a consistent read changes none.
func keepsReadiness(conditions []condition.Condition, reason sagemaker.Reason, described bool) bool {
	ready, synced := condition.Find(conditions, condition.Ready), condition.Find(conditions, v1.ConditionSynced)
	switch {
	case !reason.IsRetryable() || ready == nil:
		return false
	case reason == sagemaker.StaleRead:
		return true
	case ready.Status == metav1.ConditionTrue:
		// A call after the Describe call means that the resource differs from the spec.
		return !described
	}
	resourceStalled := condition.IsTrue(conditions, condition.Stalled) && (synced == nil || synced.Reason != ready.Reason)
	return reason == sagemaker.RateLimited || resourceStalled
}

// reportSync sets the Synced condition, which says whether the calls to AWS succeeded.
// status.additional holds SageMaker's reason for a failure, or else the error of the last call.
func (w *statusWriter[T]) reportSync(status *v1.CommonStatus, sageMakerStatus *string, failure *sagemaker.Error) {
	synced := condition.Condition{Type: v1.ConditionSynced, Status: metav1.ConditionTrue, ObservedGeneration: w.obj.GetGeneration(), Reason: "Synced"}
	if last := condition.Find(status.Conditions, v1.ConditionSynced); last != nil && status.Additional == last.Message {
		status.Additional = ""
	}
	placeholder := lifecycle.InitialStatus
	if failure != nil {
		synced.Status, synced.Reason, synced.Message = metav1.ConditionFalse, string(failure.Reason), readiness.Truncate(failure.Message)
		placeholder = w.Kind.ErrorStatus
		if status.Additional == "" {
			status.Additional = synced.Message
		}
	}
	if *sageMakerStatus == "" || *sageMakerStatus == lifecycle.InitialStatus || *sageMakerStatus == w.Kind.ErrorStatus {
		*sageMakerStatus = placeholder
	}
	condition.Set(&status.Conditions, synced, w.Clock.Now())
}

// patch has no resourceVersion precondition, because SageMaker's responses must be stored even if the spec was edited meanwhile.
func (w *statusWriter[T]) patch(ctx context.Context) error {
	if !w.changed() {
		return nil
	}
	// Clearing the UID here puts it into the patch, which then cannot apply to a new object of the same name.
	w.stored.SetUID("")
	if err := w.Client.Status().Patch(ctx, w.obj.DeepCopyObject().(T), client.MergeFrom(w.stored)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

func (r *Reconciler[T]) recordEvents(obj T, events []lifecycle.Event) {
	for _, event := range events {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		r.Recorder.Event(obj, eventType, event.Reason, event.Message)
	}
}
