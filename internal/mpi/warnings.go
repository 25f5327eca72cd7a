package mpi

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// warningLifetime is how long a Warning Event is believed. A lasting fault repeats its Event at least every five minutes.
const warningLifetime = 6 * time.Minute

// progressReasons are the Events of a pod that has its volumes and network, and of a Job that has made a pod.
var progressReasons = []string{"Pulling", "Pulled", "Created", "Started", "SuccessfulCreate"}

// CurrentWarning returns the message of a child's latest Warning Event, unless the child has got further since.
func CurrentWarning(events []corev1.Event, now time.Time) string {
	// This leaves out the scheduler's Events, which have no such time and say nothing of a pod that is on a node.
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
