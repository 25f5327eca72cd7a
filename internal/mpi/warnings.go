package mpi

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// warningLifetime is how long a Warning Event is considered current. A persistent error repeats its Event at least every five minutes.
const warningLifetime = 6 * time.Minute

// progressReasons are the Event reasons of a pod that has its volumes and network, and of a Job that has made a pod.
var progressReasons = []string{"Pulling", "Pulled", "Created", "Started", "SuccessfulCreate"}

// CurrentWarning returns the message of a child's latest Warning Event, unless the child has made progress since.
func CurrentWarning(events []corev1.Event, now time.Time) string {
	// This skips the scheduler's Events, which have no lastTimestamp and are obsolete once the pod is scheduled.
	message, latest := "", now.Add(-warningLifetime)
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning && event.LastTimestamp.After(latest) {
			message, latest = event.Message, event.LastTimestamp.Time
		}
	}
	// Times are whole seconds, and a mount is tried again within one.
	if slices.ContainsFunc(events, func(event corev1.Event) bool {
		return slices.Contains(progressReasons, event.Reason) && !event.LastTimestamp.Time.Before(latest)
	}) {
		return ""
	}
	return message
}
