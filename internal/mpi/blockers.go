package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/status/readiness"
)

// EventDelay is how long a child may be pending before the controller reads its Events.
const EventDelay = 3 * time.Second

// ErrNameTaken means that a child's name belongs to an object of another owner.
var ErrNameTaken = errors.New("already exists and is not owned by this MPIJob")

// blocker is what keeps a pod from running.
type blocker struct {
	reason string
	// summary completes "3 of 8 workers ..." and "launcher ...".
	summary, detail string
}

func (o blocker) state(subject string) *readiness.State {
	return &readiness.State{Reason: o.reason, Message: strings.TrimSuffix(subject+" "+o.summary+": "+o.detail, ": ")}
}

// blockerOf reads a pod's own status.
func blockerOf(pod *corev1.Pod) *blocker {
	if pod == nil || !isLive(pod) {
		return nil
	}
	switch scheduled := podCondition(pod, corev1.PodScheduled); {
	case scheduled.Reason == corev1.PodReasonSchedulingGated:
		return &blocker{corev1.PodReasonSchedulingGated, "held by scheduling gates", ""}
	case scheduled.Status == corev1.ConditionFalse:
		return &blocker{corev1.PodReasonUnschedulable, "unschedulable", condenseSchedulerMessage(scheduled.Message)}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.State.Waiting == nil {
			continue
		}
		switch reason := c.State.Waiting.Reason; reason {
		case "", "ContainerCreating", "PodInitializing":
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return &blocker{"ImagePullFailed", "cannot pull image " + c.Image, c.State.Waiting.Message}
		case "CrashLoopBackOff":
			last := cmp.Or(c.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{Reason: reason})
			return &blocker{reason, "crashing", fmt.Sprintf("container %s of %s: %s, exit code %d", c.Name, pod.Name, last.Reason, last.ExitCode)}
		default:
			return &blocker{reason, "cannot start", c.State.Waiting.Message}
		}
	}
	return nil
}

var (
	schedulerCauses = regexp.MustCompile(`^0/\d+ nodes are available: (.+?)\.(?: preemption:| no new claims|$)`)
	nodeCount       = regexp.MustCompile(`(^|, )\d+ `)
)

// condenseSchedulerMessage turns "0/3 nodes are available: 3 Insufficient cpu. preemption: ..." into "insufficient cpu".
func condenseSchedulerMessage(message string) string {
	causes := schedulerCauses.FindStringSubmatch(message)
	if causes == nil {
		return message
	}
	return strings.ReplaceAll(nodeCount.ReplaceAllString(causes[1], "$1"), "Insufficient ", "insufficient ")
}

// isPendingWithoutReason reports whether a scheduled pod has started no container, and its status gives no reason.
func isPendingWithoutReason(pod *corev1.Pod) bool {
	started := func(c corev1.ContainerStatus) bool { return c.State.Running != nil }
	return pod != nil && inPhase(corev1.PodPending)(pod) && pod.Spec.NodeName != "" && blockerOf(pod) == nil &&
		!slices.ContainsFunc(pod.Status.InitContainerStatuses, started)
}

// NeedsEvents returns a child that blocks the job for a reason that only its Events show, or nil.
// Examples are a pod whose volume lacks its Secret, and a Job whose pod is rejected.
func (j Job) NeedsEvents(observed Observed) metav1.Object {
	// l.live is the launcher's pending or running pod, and l.batch its Job. l.current is false if it is absent or being replaced.
	l := observed.launcher
	switch index := slices.IndexFunc(observed.workers, isPendingWithoutReason); {
	case j.Finished():
		return nil
	case index >= 0:
		return observed.workers[index]
	case isPendingWithoutReason(l.live()):
		return l.live()
	case l.current && l.batch != nil && l.live() == nil:
		return l.batch
	default:
		return nil
	}
}

// workerBlocker returns the most common blocker of the workers, or nil.
func (j Job) workerBlocker(observed Observed) *readiness.State {
	var mostCommon *blocker
	counts, firsts := map[string]int{}, map[string]*blocker{}
	for _, pod := range observed.workers {
		found := blockerOf(pod)
		if observed.Warning != "" && isPendingWithoutReason(pod) {
			found = &blocker{"StartFailed", "cannot start", observed.Warning}
		}
		if found == nil {
			continue
		}
		counts[found.reason]++
		firsts[found.reason] = cmp.Or(firsts[found.reason], found)
		if mostCommon == nil || counts[found.reason] > counts[mostCommon.reason] {
			mostCommon = firsts[found.reason]
		}
	}
	if mostCommon == nil {
		return nil
	}
	return mostCommon.state(fmt.Sprintf("%d of %d workers", counts[mostCommon.reason], len(observed.workers)))
}

// launcherBlocker returns the known reason why the launcher does not start, or nil.
func (j Job) launcherBlocker(observed Observed) *readiness.State {
	pod := observed.launcher.live()
	if found := blockerOf(pod); found != nil {
		return found.state(roleLauncher)
	}
	if observed.Warning != "" && j.NeedsEvents(observed) != nil && !slices.ContainsFunc(observed.workers, isPendingWithoutReason) {
		return blocker{"StartFailed", "cannot start", observed.Warning}.state(roleLauncher)
	}
	return nil
}

// launcherBlocked is false for a launcher that is only slow, as with a large image, or that has run.
// The orphans are launcher pods whose Job is gone, and which a new launcher waits for.
func (j Job) launcherBlocked(observed Observed) bool {
	pod := observed.launcher.live()
	return pod == nil || len(observed.orphans) > 0 || pod.Status.Phase == corev1.PodPending && j.launcherBlocker(observed) != nil
}

// writeErrorState converts an error from writing a child into the state of the Ready condition.
func writeErrorState(err error) *readiness.State {
	switch {
	case errors.Is(err, ErrNameTaken):
		return &readiness.State{Reason: reasonNameTaken, Message: err.Error()}
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " quota: "):
		return &readiness.State{Reason: reasonQuota, Message: err.Error()}
	case apierrors.IsInvalid(err):
		return &readiness.State{Level: readiness.Stalled, Reason: reasonRejected, Message: err.Error()}
	default:
		return &readiness.State{Reason: reasonRejected, Message: err.Error()}
	}
}

const (
	reasonNameTaken = "ErrResourceExists"
	reasonQuota     = "QuotaExceeded"
	reasonRejected  = "WriteRefused"
)
