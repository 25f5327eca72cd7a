package apply

import (
	"context"
	"errors"
	"regexp"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Severity orders problems: the highest gives a KfDef its reason.
type Severity int

const (
	// Starting objects are applied, but not yet healthy.
	Starting Severity = iota
	// Waiting objects cannot be applied or removed yet, and nothing has failed.
	Waiting
	// Unhealthy objects are applied, and have failed.
	Unhealthy
	// Failing steps may succeed when they are retried.
	Failing
	// Blocked steps need someone to act.
	Blocked
)

// Problem is one reason why a KfDef is not ready.
type Problem struct {
	// Application is empty if the problem is the whole KfDef's.
	Application     string
	Severity        Severity
	Reason, Message string
}

// Unapplied reports whether the problem is with getting objects into or out of the cluster, and not with their health.
func (p Problem) Unapplied() bool { return p.Severity != Starting && p.Severity != Unhealthy }

// immutableField matches the messages with which built-in kinds and CEL rules reject a change to an immutable field.
var immutableField = regexp.MustCompile(`immutable|may not (be )?change|cannot change|updates to .* are forbidden`)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableField.MatchString(err.Error())
}

// problemOf classifies an error from the cluster.
func problemOf(err error) *Problem {
	problem := &Problem{Severity: Blocked, Reason: "Refused", Message: err.Error()}
	var status apierrors.APIStatus
	switch {
	case strings.Contains(problem.Message, "failed calling webhook"), strings.Contains(problem.Message, "conversion webhook for"):
		problem.Severity, problem.Reason = Waiting, "WaitingForWebhook"
	case apierrors.IsConflict(err), apierrors.IsMethodNotSupported(err), strings.Contains(problem.Message, "is terminating"),
		strings.Contains(problem.Message, "is being terminated"):
		problem.Severity, problem.Reason = Waiting, "WaitingForCluster"
	case apierrors.IsForbidden(err):
		problem.Reason = "Forbidden"
	case isImmutable(err):
		problem.Reason = "ImmutableField"
	case apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err), apierrors.IsTimeout(err),
		apierrors.IsServerTimeout(err), errors.Is(err, context.DeadlineExceeded), !errors.As(err, &status):
		problem.Severity, problem.Reason = Failing, "RequestFailed"
	}
	return problem
}

// health returns nil for an object that is current according to kstatus. A Job must also have completed.
func health(live *unstructured.Unstructured) *Problem {
	result, err := kstatus.Compute(live)
	switch {
	case err != nil:
		return &Problem{Severity: Unhealthy, Reason: "Unhealthy", Message: "its status cannot be read: " + err.Error()}
	case result.Status == kstatus.CurrentStatus && live.GroupVersionKind().GroupKind() == jobKind && jobResult(live) == "":
	case result.Status == kstatus.CurrentStatus:
		return nil
	case result.Status == kstatus.FailedStatus:
		return &Problem{Severity: Unhealthy, Reason: "Unhealthy", Message: result.Message}
	}
	return &Problem{Severity: Starting, Reason: "Progressing", Message: result.Message}
}
