package mpi

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// The values of status.history[].recovery.
const (
	recoveryRestartGang     = string(v2beta1.FailureActionRestartGang)
	recoveryRestartInPlace  = string(v2beta1.FailureActionRestartInPlace)
	recoveryReplaceWorker   = string(v2beta1.FailureActionReplaceWorker)
	recoveryRestartLauncher = "RestartLauncher"
)

const (
	maxBackoff = 5 * time.Minute
	// maxNodeLossBackoff keeps the recovery from a lost node within two minutes.
	maxNodeLossBackoff = 30 * time.Second
	// backoffResetAfter and freeRestartsResetAfter are how long the job must run to reset its backoff and its count of free restarts.
	backoffResetAfter      = 10 * time.Minute
	freeRestartsResetAfter = time.Minute
	// maxFreeRestarts limits the consecutive restarts that are free, meaning that they do not count towards backoffLimit.
	maxFreeRestarts = 10
	// incidentWindow is how long after a recovery the loss of other, older workers counts as the same incident.
	incidentWindow = time.Minute
)

// recover applies the failure policy to a termination. earlierRetries were made by the kubelet or the Job controller.
func (j Job) recover(end *termination, earlierRetries int32, now time.Time) {
	rule := j.matchingRule(end)
	if rule == v2beta1.RuleActionFailJob {
		j.failBecause(end, reasonFailureRule, "a rule of runPolicy.failurePolicy fails the job: "+end.String(), now)
		return
	}
	recovery, state := j.recoveryFor(end, rule), &j.Status.Recovery
	j.resetCounters(now)
	sameIncident := j.isSameIncident(end, recovery, now)
	j.Status.Attempt.Retries += min(earlierRetries, max(j.retriesLeft(), 0))
	switch free := j.usesNoRetry(end, rule); {
	case sameIncident && (free || j.repeatsLastDisruption(end)):
	case free && state.ConsecutiveFreeRestarts < maxFreeRestarts:
		state.ConsecutiveFreeRestarts++
	case j.retriesLeft() > 0:
		j.Status.Attempt.Retries++
	default:
		j.failBecause(end, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit: "+end.String(), now)
		return
	}
	if !sameIncident {
		state.ConsecutiveRestarts++
		delay := min(j.Options.RestartBackoff<<min(state.ConsecutiveRestarts-1, 16), maxBackoff)
		if end.exit.Reason == podNodeLost {
			delay = min(delay, maxNodeLossBackoff)
		}
		state.LastRestartTime, state.BackoffUntil = timestamp(now), timestamp(now.Add(delay))
	}
	// nodeSuspected means that the pod might have survived on another node.
	if end.nodeSuspected {
		j.recordFailedNode(end.exit.Node)
	}
	j.startNextAttempt(end, recovery, now)
	switch recovery {
	case recoveryReplaceWorker:
		return
	case recoveryRestartGang:
		j.replaceAllPods()
	case recoveryRestartInPlace:
		// This keeps the worker pods, and has the ranks in them killed.
		j.Status.Attempt.InPlace++
		j.replaceLauncher()
	default:
		j.replaceLauncher()
	}
	j.markRestarting(end.String(), now)
}

// matchingRule returns the action of the first rule that matches, or "".
func (j Job) matchingRule(end *termination) v2beta1.RuleAction {
	for _, rule := range j.failurePolicy().Rules {
		code := end.exit.ExitCode
		switch {
		case rule.Role != "" && rule.Role != end.role:
		case len(rule.OnReasons) == 0 && end.is(v2beta1.AttemptDisrupted):
		case len(rule.OnReasons) > 0 && !slices.Contains(rule.OnReasons, end.exit.Reason):
		case len(rule.OnExitCodes) > 0 && (code == nil || !slices.Contains(rule.OnExitCodes, *code)):
		default:
			return rule.Action
		}
	}
	return ""
}

func (j Job) recoveryFor(end *termination, rule v2beta1.RuleAction) string {
	recovery := cmp.Or(string(j.failureAction()), recoveryReplaceWorker)
	if rule != "" && rule != v2beta1.RuleActionRestartForFree {
		recovery = string(rule)
	}
	elastic := recovery == recoveryReplaceWorker
	switch {
	case elastic && end.role == v2beta1.RoleWorker && !end.launcherFailed:
		return recoveryReplaceWorker
	case end.exit.Reason == podNodeLost:
		// Processes on a partitioned node may still run. Only a gang restart changes the SSH key and the rendezvous port.
		return recoveryRestartGang
	case elastic && end.exit.Reason == podHung:
		// Hung ranks would keep their GPUs if only the launcher were replaced.
		return recoveryRestartGang
	case elastic:
		return recoveryRestartLauncher
	}
	return recovery
}

func (j Job) usesNoRetry(end *termination, rule v2beta1.RuleAction) bool {
	return rule == v2beta1.RuleActionRestartForFree || end.is(v2beta1.AttemptDisrupted) && !j.failurePolicy().CountDisruptions
}

// isSameIncident keeps the many workers of one failed node from each doubling the backoff.
func (j Job) isSameIncident(end *termination, recovery string, now time.Time) bool {
	last := j.Status.Recovery.LastRestartTime
	return last != nil && now.Sub(last.Time) < incidentWindow && end.role == v2beta1.RoleWorker && recovery != recoveryRestartGang &&
		end.pod != nil && end.pod.CreationTimestamp.Before(last)
}

// repeatsLastDisruption reports whether the previous attempt was disrupted on the same node for the same reason.
func (j Job) repeatsLastDisruption(end *termination) bool {
	history := j.Status.History
	if len(history) < 2 || !end.is(v2beta1.AttemptDisrupted) || end.exit.Node == "" {
		return false
	}
	last := history[len(history)-2]
	return last.Outcome == v2beta1.AttemptDisrupted && last.Cause != nil && last.Cause.Node == end.exit.Node && last.Cause.Reason == end.exit.Reason
}

func (j Job) resetCounters(now time.Time) {
	since, state := j.currentAttempt().RunningTime, &j.Status.Recovery
	if since != nil && now.Sub(since.Time) >= freeRestartsResetAfter {
		state.ConsecutiveFreeRestarts = 0
	}
	if since != nil && now.Sub(since.Time) >= backoffResetAfter {
		state.ConsecutiveRestarts = 0
	}
}

func (j Job) inBackoff(now time.Time) bool {
	until := j.Status.Recovery.BackoffUntil
	return until != nil && now.Before(until.Time)
}

func (j Job) markRestarting(cause string, now time.Time) {
	condition.Remove(&j.Status.Conditions, v2beta1.JobRunning)
	j.set(v2beta1.JobRestarting, metav1.ConditionTrue, reasonRestarting, j.statusMessage("is restarting")+" The "+cause, now)
}

// replaceLauncher marks the launcher for deletion, which happens once the status is stored.
// Attempt.Launcher and Attempt.Workers are counters: a pod that was created under another value is deleted.
func (j Job) replaceLauncher() {
	j.Status.Attempt.Launcher++
	j.Status.Attempt.WorkersInUse = 0
	j.Status.LauncherBlockedSince = nil
}

// replaceAllPods marks every pod for deletion, which happens once the status is stored.
func (j Job) replaceAllPods() {
	j.replaceLauncher()
	j.Status.Attempt.Workers++
	j.resetPlacementTimer()
}
