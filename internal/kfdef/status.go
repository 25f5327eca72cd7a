package kfdef

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	maxWarnings      = 20
	problemsPerState = 3
	// maxProblemBytes leaves room in a message for the next problem, when the cluster quotes a whole object.
	maxProblemBytes = 650

	impersonationAdvice = "an impersonated user has only RBAC permissions, and not those of an EKS access policy; grant them, or set spec.serviceAccountName: "
)

// Report writes the result of a reconcile into the status. fromApply and warnings come from apply.Sync.
// A Revision is the rendered form of a KfDef: its objects, and the problems of fetching and rendering them.
func (revision *Revision) Report(kfdef *kfdefv1.KfDef, fromApply []apply.Problem, warnings map[string][]string, now time.Time) {
	problems, redact := slices.Concat(revision.Problems, fromApply), revision.Redactor()
	for i := range problems {
		problems[i].Message = redact(problems[i].Message)
	}
	kfdef.Status.Applications = nil
	for _, a := range revision.applications {
		own := slices.DeleteFunc(slices.Clone(problems), func(p apply.Problem) bool { return p.Application != a.Name })
		status := kfdefv1.ApplicationStatus{Name: a.Name, State: kfdefv1.ApplicationReady, Objects: int32(len(a.objects))}
		if len(own) > 0 {
			worst := summarize(own, false)
			status.State, status.Reason, status.Message = states[worst.Severity], worst.Reason, worst.Message
		}
		status.Warnings = a.allWarnings(warnings, redact)
		kfdef.Status.Applications = append(kfdef.Status.Applications, status)
	}
	ReportProblems(kfdef, problems, now)
}

// ReportApplying shows progress during the first reconcile of a spec or of a requested revision, which can be long.
// The other conditions still describe the previous one.
func (revision *Revision) ReportApplying(kfdef *kfdefv1.KfDef, now time.Time) {
	if kfdef.Status.ObservedGeneration != kfdef.Generation || revision.RefetchRequested {
		objects := 0
		for _, a := range revision.applications {
			objects += len(a.objects)
		}
		readiness.Report(&kfdef.Status.Conditions, readiness.State{
			Level: readiness.Progressing, Reason: "Applying", Message: fmt.Sprintf("applying %d objects", objects),
		}, kfdef.Generation, now)
	}
}

func (a *application) allWarnings(fromApply map[string][]string, redact func(string) string) []string {
	all := slices.Concat(a.warnings, fromApply[a.Name])
	all = all[:min(len(all), maxWarnings)]
	for i := range all {
		all[i] = shorten(redact(all[i]))
	}
	return all
}

var states = map[apply.Severity]kfdefv1.ApplicationState{
	apply.Starting: kfdefv1.ApplicationProgressing, apply.Waiting: kfdefv1.ApplicationPending,
	apply.Unhealthy: kfdefv1.ApplicationFailed, apply.Failing: kfdefv1.ApplicationFailed, apply.Blocked: kfdefv1.ApplicationFailed,
}

// shorten cuts the middle out of a long text: an error has its subject at the start and its cause at the end.
func shorten(text string) string {
	if len(text) <= maxProblemBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxProblemBytes/2]+" ... "+text[len(text)-maxProblemBytes/2:], "")
}

// summarize returns the worst problem, with a message that also has the next few with the same reason.
func summarize(problems []apply.Problem, nameApplications bool) apply.Problem {
	worst := slices.MaxFunc(problems, func(a, b apply.Problem) int { return cmp.Compare(a.Severity, b.Severity) })
	var messages []string
	seen := map[string]bool{}
	for _, problem := range problems {
		if problem.Reason != worst.Reason || seen[problem.Message] {
			continue
		}
		seen[problem.Message] = true
		if nameApplications && problem.Application != "" {
			problem.Message = "application " + problem.Application + ": " + problem.Message
		}
		messages = append(messages, shorten(problem.Message))
	}
	if more := len(messages) - problemsPerState; more > 0 {
		messages = append(messages[:problemsPerState], fmt.Sprintf("and %d more", more))
	}
	worst.Message = strings.Join(messages, "; ")
	return worst
}

// ReportProblems sets the conditions. A KfDef without problems is ready.
func ReportProblems(kfdef *kfdefv1.KfDef, problems []apply.Problem, now time.Time) {
	good := readiness.State{Level: readiness.Ready, Reason: "Ready", Message: "every application is applied and healthy"}
	stateOf := func(isRelevant func(apply.Problem) bool, otherwise readiness.State) readiness.State {
		relevant := slices.DeleteFunc(slices.Clone(problems), func(p apply.Problem) bool { return !isRelevant(p) })
		if len(relevant) == 0 {
			return otherwise
		}
		worst := summarize(relevant, true)
		state := readiness.State{Level: readiness.Progressing, Reason: worst.Reason, Message: worst.Message}
		if worst.Reason == "Forbidden" && kfdef.Spec.ServiceAccountName == "" {
			state.Message = impersonationAdvice + state.Message
		}
		if worst.Severity == apply.Blocked || worst.Severity == apply.Unhealthy {
			state.Level = readiness.Stalled
		}
		return state
	}
	ready := stateOf(func(apply.Problem) bool { return true }, good)
	applied := stateOf(apply.Problem.Unapplied, readiness.State{Level: readiness.Ready, Reason: "Applied", Message: "every object is in the cluster as rendered"})
	failure := stateOf(func(p apply.Problem) bool { return p.Severity >= apply.Unhealthy }, readiness.State{Level: readiness.Ready, Reason: "NoFailure", Message: "nothing has failed"})
	reportState(kfdef, ready, now)
	setCondition(kfdef, kfdefv1.ConditionApplied, conditionStatus(applied.Level == readiness.Ready), applied, now)
	setCondition(kfdef, kfdefv1.ConditionAvailable, conditionStatus(ready.Level == readiness.Ready), ready, now)
	setCondition(kfdef, kfdefv1.ConditionDegraded, conditionStatus(failure.Level != readiness.Ready), failure, now)
}

// ReportIdle says why the KfDef is not reconciled. The state of its objects is then unknown.
func ReportIdle(kfdef *kfdefv1.KfDef, reason, message string, now time.Time) {
	state := readiness.State{Level: readiness.Stalled, Reason: reason, Message: message}
	reportState(kfdef, state, now)
	for _, conditionType := range []string{kfdefv1.ConditionApplied, kfdefv1.ConditionAvailable, kfdefv1.ConditionDegraded} {
		setCondition(kfdef, conditionType, metav1.ConditionUnknown, state, now)
	}
}

func reportState(kfdef *kfdefv1.KfDef, state readiness.State, now time.Time) {
	kfdef.Status.ObservedGeneration = kfdef.Generation
	readiness.Report(&kfdef.Status.Conditions, state, kfdef.Generation, now)
	if len(kfdef.Spec.Plugins) == 0 {
		condition.Remove(&kfdef.Status.Conditions, kfdefv1.ConditionPluginsProvisioned)
		return
	}
	setCondition(kfdef, kfdefv1.ConditionPluginsProvisioned, metav1.ConditionFalse,
		readiness.State{Reason: "NotSupported", Message: "plugins are stored but provision nothing; set up the cloud resources yourself"}, now)
}

func conditionStatus(isTrue bool) metav1.ConditionStatus {
	if isTrue {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

func setCondition(kfdef *kfdefv1.KfDef, conditionType string, status metav1.ConditionStatus, why readiness.State, now time.Time) {
	condition.Set(&kfdef.Status.Conditions, condition.Condition{
		Type: conditionType, Status: status, ObservedGeneration: kfdef.Generation, Reason: why.Reason, Message: readiness.Truncate(why.Message),
	}, now)
}
