package mpi

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	maxHistory           = 20
	maxCauseMessageBytes = 256
	maxRestartReasons    = 16
)

func lastN[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }

// currentAttempt returns the record of the attempt (one run of the job, between two restarts) that has not ended.
// If there is none, it returns an unsaved record for the next.
func (j Job) currentAttempt() *v2beta1.AttemptRecord {
	history := j.Status.History
	if len(history) == 0 {
		return &v2beta1.AttemptRecord{Number: 1}
	}
	if last := &history[len(history)-1]; last.EndTime == nil {
		return last
	}
	return &v2beta1.AttemptRecord{Number: history[len(history)-1].Number + 1}
}

// startAttempt adds a record to the history, unless an attempt is in progress.
func (j Job) startAttempt(now time.Time) {
	if attempt := j.currentAttempt(); attempt.StartTime.IsZero() {
		attempt.StartTime, attempt.GPUSecondsAtStart = *timestamp(now), j.Status.Usage.TotalGPUSeconds(now)
		j.Status.History = lastN(append(j.Status.History, *attempt), maxHistory)
	}
}

// endAttempt completes the record of the attempt in progress, if there is one.
func (j Job) endAttempt(outcome v2beta1.AttemptOutcome, cause *v2beta1.PodExit, recovery string, now time.Time) {
	attempt := j.currentAttempt()
	if attempt.StartTime.IsZero() {
		return
	}
	attempt.EndTime, attempt.Outcome, attempt.Recovery = timestamp(now), outcome, recovery
	if attempt.Cause = cause.DeepCopy(); cause != nil {
		attempt.Cause.Message = shorten(cause.Message, maxCauseMessageBytes)
	}
	// A job that was suspended, or hit partialPlacementTimeoutSeconds, before it ran has no output worth saving.
	attempt.LogsPending = attempt.RunningTime != nil || outcome != v2beta1.AttemptSuspended && outcome != v2beta1.AttemptReleased
	if outcome != v2beta1.AttemptSucceeded && outcome != v2beta1.AttemptSuspended && recovery != recoveryReplaceWorker {
		j.Status.Usage.LostGPUSeconds += j.Status.Usage.TotalGPUSeconds(now) - attempt.GPUSecondsAtStart
	}
}

func (j Job) startNextAttempt(end *termination, recovery string, now time.Time) {
	j.endAttempt(end.failureOutcome(), end.exit, recovery, now)
	j.startAttempt(now)
	j.countRestart(end.exit.Reason)
}

// failureOutcome counts a worker that exits with 0 before its ranks have started as a failure.
func (t *termination) failureOutcome() v2beta1.AttemptOutcome {
	if t.is(v2beta1.AttemptSucceeded) {
		return v2beta1.AttemptFailed
	}
	return t.outcome
}

func (j Job) countRestart(reason string) {
	counts := &j.Status.Recovery.Restarts
	find := func() int {
		return slices.IndexFunc(*counts, func(c v2beta1.RestartCount) bool { return c.Reason == reason })
	}
	if find() < 0 && len(*counts) >= maxRestartReasons {
		reason = "Other"
	}
	if find() < 0 {
		*counts = append(*counts, v2beta1.RestartCount{Reason: reason})
	}
	(*counts)[find()].Count++
}

// reportUsage updates the queue time and the GPU time. It changes the status only when a rate changes.
func (j Job) reportUsage(observed Observed, running bool, now time.Time) {
	usage := &j.Status.Usage
	if queued := !running && !j.Finished(); queued {
		usage.QueuedSince = cmp.Or(usage.QueuedSince, timestamp(now))
	} else {
		usage.QueueSeconds, usage.QueuedSince = usage.TotalQueueSeconds(now), nil
	}
	perPod := map[v2beta1.Role]int64{}
	for _, role := range []v2beta1.Role{v2beta1.RoleLauncher, v2beta1.RoleWorker} {
		perPod[role] = gpusOf(j.replicaSpec(role))
	}
	var gpus int64
	for _, pod := range observed.ownPods() {
		if occupiesNode(pod) {
			gpus += perPod[roleOf(pod)]
		}
	}
	if gpus != usage.GPUs {
		usage.GPUSeconds, usage.GPUs, usage.GPUsSince = usage.TotalGPUSeconds(now), gpus, nil
		if gpus > 0 {
			usage.GPUsSince = timestamp(now)
		}
	}
}

func occupiesNode(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !isTerminal(pod) }

func gpusOf(role *v2beta1.ReplicaSpec) (gpus int64) {
	if role == nil {
		return 0
	}
	for name, amount := range podRequests(role) {
		if strings.HasSuffix(string(name), "/gpu") {
			gpus += amount.Value()
		}
	}
	return gpus
}
