package plugin

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// planReport is the printable form of a plan: the changes that a controller would make for an object of any kind.
type planReport struct {
	changes []planEntry
	// details are printed after the changes.
	details []string
	// summary counts the changes.
	summary            string
	retained, problems []string
	// subtotals count the changes of each application.
	subtotals []string
}

type planEntry struct {
	color   color
	heading string
	notes   []string
	// diff is a unified diff: each line starts with '+', '-', '@' or a space.
	diff string
}

func (r planReport) exitCode() exitCode {
	switch {
	case len(r.problems) > 0:
		return planHasFailed
	case len(r.changes) > 0:
		return planHasChanges
	}
	return planIsEmpty
}

func reportOn(plan runtime.Object) planReport {
	if calls, ok := plan.(*sagemakerv1.HostingDeploymentPlan); ok {
		return reportOnCalls(calls)
	}
	return reportOnObjects(plan.(*kfdefv1.KfDefPlan))
}

func reportOnCalls(plan *sagemakerv1.HostingDeploymentPlan) (report planReport) {
	for i, call := range plan.Calls {
		entry := planEntry{color: yellow, heading: fmt.Sprintf("%d. %s %s", i+1, call.Action, call.Resource)}
		switch {
		case strings.HasPrefix(call.Action, "Create"), strings.HasPrefix(call.Action, "Register"):
			entry.color = green
		case strings.HasPrefix(call.Action, "Delete"), strings.HasPrefix(call.Action, "Deregister"):
			entry.color = red
		}
		// The body of a deletion only repeats the name.
		if entry.color != red || call.Action == "DeleteTags" {
			request, _ := yaml.JSONToYAML(call.Request.Raw) // It has been decoded as JSON.
			for line := range strings.Lines(string(request)) {
				entry.diff += "   " + line
			}
		}
		report.changes = append(report.changes, entry)
	}
	// The fleet is the instances behind the endpoint.
	report.summary = counted(len(plan.Calls), "call") + " to SageMaker; no fleet is replaced"
	if plan.ReplacesFleet {
		report.summary = counted(len(plan.Calls), "call") + " to SageMaker; the fleet is replaced"
	}
	for _, change := range plan.Instances {
		report.details = append(report.details, fmt.Sprintf("Instances of %s: %d -> %d (%+d)", change.InstanceType, change.Before, change.After, change.After-change.Before))
	}
	for _, drift := range plan.Drift {
		report.details = append(report.details, fmt.Sprintf("Changed outside mlplane, and kept: %s is %s, and %s in the spec",
			path.Join(drift.VariantName, drift.Property), drift.Live, drift.Spec))
	}
	for _, problem := range plan.Problems {
		report.problems = append(report.problems, problem.Reason+": "+problem.Message)
	}
	return report
}

var actionColors = map[kfdefv1.ChangeAction]color{
	kfdefv1.ChangeCreate: green, kfdefv1.ChangeUpdate: yellow, kfdefv1.ChangeRecreate: red, kfdefv1.ChangePrune: red,
}

func reportOnObjects(plan *kfdefv1.KfDefPlan) (report planReport) {
	describe := func(ref kfdefv1.ObjectReference) string { return ref.Kind + " " + path.Join(ref.Namespace, ref.Name) }
	for _, change := range plan.Changes {
		for _, dependent := range change.Cascade {
			change.Notes = append(change.Notes, "also deletes "+describe(dependent))
		}
		heading := string(change.Action) + " " + describe(change.ObjectReference) + inApplication(change.Application)
		report.changes = append(report.changes, planEntry{actionColors[change.Action], heading, change.Notes, change.Diff})
	}
	report.summary = describeCounts(plan.Summary.ChangeCounts)
	for _, application := range plan.Summary.Applications {
		report.subtotals = append(report.subtotals, application.Name+": "+describeCounts(application.ChangeCounts))
	}
	// Spared objects stay in the cluster, although the KfDef would no longer manage them.
	for _, retained := range plan.Spared {
		report.retained = append(report.retained, describe(retained.ObjectReference)+", because "+retained.Message)
	}
	for _, problem := range plan.Problems {
		report.problems = append(report.problems, problem.Reason+inApplication(problem.Application)+": "+problem.Message)
	}
	return report
}

func describeCounts(counts kfdefv1.ChangeCounts) string {
	text := fmt.Sprintf("%d to create, %d to update, %d to recreate, %d to prune", counts.Create, counts.Update, counts.Recreate, counts.Prune)
	if counts.Cascade > 0 {
		text += ", with " + counted(int(counts.Cascade), "dependent")
	}
	return text
}

func inApplication(name string) string {
	if name == "" {
		return ""
	}
	return " (application " + name + ")"
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

var lineColors = map[byte]color{'+': green, '-': red, '@': bold}

// printReport opens the plan of a KfDef with its summary, and ends every plan with the totals, so that they stay on the screen.
func (s *session) printReport(t target, report planReport, summaryOnly bool) {
	summary := report.summary
	if len(report.changes) == 0 {
		summary = "no changes"
	}
	if len(report.problems) > 0 {
		summary += "; " + counted(len(report.problems), "problem")
	}
	summary = s.paint(bold, t.String()+": "+summary)
	if len(report.subtotals) > 0 {
		fmt.Fprintln(s.Out, summary)
		for _, subtotal := range report.subtotals {
			fmt.Fprintln(s.Out, " ", printable(subtotal))
		}
		fmt.Fprintln(s.Out)
	}
	if summaryOnly {
		report.changes = nil
	}
	for _, entry := range report.changes {
		fmt.Fprintln(s.Out, s.paint(entry.color, printable(entry.heading)))
		for _, note := range entry.notes {
			fmt.Fprintln(s.Out, "Note:", printable(note))
		}
		for line := range strings.Lines(entry.diff) {
			fmt.Fprintln(s.Out, s.paint(lineColors[line[0]], printableLines(strings.TrimSuffix(line, "\n"))))
		}
		if entry.diff != "" {
			fmt.Fprintln(s.Out)
		}
	}
	for _, detail := range report.details {
		fmt.Fprintln(s.Out, printable(detail))
	}
	for _, retained := range report.retained {
		fmt.Fprintln(s.Out, "Spare", printable(retained))
	}
	for _, problem := range report.problems {
		fmt.Fprintln(s.Out, s.paint(red, printable(problem)))
	}
	if !summaryOnly || len(report.subtotals) == 0 {
		fmt.Fprintln(s.Out, summary)
	}
}
