package mpi

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Event is a change of status that is recorded as a Kubernetes Event.
type Event struct {
	// Condition is the type of the condition that changed, if one did.
	Condition             string
	Type, Reason, Message string
}

// Events lists what has happened between two statuses.
func Events(before, after *v2beta1.JobStatus) []Event {
	var events []Event
	if loss := after.LastWorkerLoss; !equality.Semantic.DeepEqual(before.LastWorkerLoss, loss) && loss != nil {
		events = append(events, Event{Type: corev1.EventTypeWarning, Reason: reasonWorkerLost, Message: "worker " + describe(loss)})
	}
	for _, c := range after.Conditions {
		old := condition.Find(before.Conditions, c.Type)
		// Attempt.Launcher is a counter that increases whenever the launcher is replaced.
		again := c.Type == v2beta1.JobRestarting && before.Attempt.Launcher != after.Attempt.Launcher
		if old != nil && old.Status == c.Status && old.Reason == c.Reason && !again {
			continue
		}
		if eventType := eventTypeOf(c); eventType != "" {
			events = append(events, Event{c.Type, eventType, c.Reason, c.Message})
		}
	}
	return events
}

func eventTypeOf(c condition.Condition) string {
	switch c.Type {
	case v2beta1.JobSuspended:
		return corev1.EventTypeNormal
	case v2beta1.JobCreated, v2beta1.JobRunning, v2beta1.JobSucceeded:
		if c.Status == metav1.ConditionTrue {
			return corev1.EventTypeNormal
		}
	case v2beta1.JobFailed, v2beta1.JobRestarting:
		return corev1.EventTypeWarning
	case condition.Ready:
		// The other reasons appear in the pods' own Events.
		if slices.Contains([]string{reasonNameTaken, reasonQuota, reasonRejected, state.ReasonNodeNotReady}, c.Reason) {
			return corev1.EventTypeWarning
		}
	}
	return ""
}
