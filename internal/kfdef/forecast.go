package kfdef

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxDiffBytes keeps the answer to a plan small, whatever is rendered.
const maxDiffBytes = 4 << 20

// Forecast asks what the controller would do about a KfDef.
type Forecast struct {
	KfDef *kfdefv1.KfDef
	// Stored is the KfDef as it is now, or nil. Its secrets are in the live objects.
	Stored *kfdefv1.KfDef
	// Reader is who asks. Writer is whose rights the writes are checked against.
	Reader, Writer rest.ImpersonationConfig
	Warn           func(string)
}

// Forecast renders and applies as the controller does, but leaves the cluster and the cache of sources as they are.
func (p *Planner) Forecast(ctx context.Context, cluster *apply.Cluster, asked Forecast) (*kfdefv1.KfDefPlan, error) {
	kfdef := asked.KfDef.DeepCopy()
	if idle := Idleness(cluster, kfdef); idle != nil {
		return &kfdefv1.KfDefPlan{Problems: []kfdefv1.PlanProblem{{Reason: idle.Reason, Message: idle.Message}}}, nil
	}
	rehearsal, err := cluster.Rehearse(kfdef, asked.Reader, asked.Writer)
	if err != nil {
		return nil, err
	}
	var inUse []string
	for _, entry := range kfdef.Status.ReposCache {
		inUse = append(inUse, entry.Digest)
	}
	// In the controller's own cache, a download could push out a revision that is in use.
	visitor := *p
	visitor.alwaysFetch = true
	if visitor.fetcher, err = p.fetcher.Scratch(inUse); err != nil {
		return nil, err
	}
	defer func() { _ = visitor.fetcher.Discard() }() // The next start removes what is left.
	plan, err := visitor.Plan(ctx, kfdef, rehearsal.Secrets, &Memory{})
	if err != nil {
		return nil, err
	}
	problems, err := rehearsal.Run(ctx, plan.Objects, plan.Complete)
	if err != nil {
		return nil, err
	}
	plan.sources.secrets.alsoHide(ctx, asked.Stored)
	redact := plan.sources.secrets.redactor()
	for _, a := range plan.applications {
		for _, warning := range a.warnings[:min(len(a.warnings), maxWarnings)] {
			asked.Warn("application " + a.Name + ": " + shorten(redact(warning)))
		}
	}
	return describe(ctx, rehearsal, slices.Concat(plan.Problems, problems), kfdef.Status.ReposCache, redact)
}

func describe(ctx context.Context, rehearsal *apply.Rehearsal, problems []apply.Problem, sources []kfdefv1.RepoCache, redact func(string) string,
) (*kfdefv1.KfDefPlan, error) {
	plan, room := &kfdefv1.KfDefPlan{}, maxDiffBytes
	redactNames := func(ref kfdefv1.ObjectReference) kfdefv1.ObjectReference {
		ref.Namespace, ref.Name = redact(ref.Namespace), redact(ref.Name)
		return ref
	}
	for _, step := range rehearsal.Steps {
		change := step.ObjectChange
		change.ObjectReference = redactNames(change.ObjectReference)
		// A pruned object may hold a secret that is known no more, and has no successor to show where.
		if step.After != nil {
			diff, err := maskedDiff(step.Before, step.After, redact)
			if err != nil || ctx.Err() != nil {
				return nil, cmp.Or(err, ctx.Err())
			}
			if len(diff) > room {
				change.Notes = append(change.Notes, "its diff is left out, since the plan has reached its limit of size")
			} else {
				change.Diff, room = diff, room-len(diff)
			}
		}
		plan.Changes = append(plan.Changes, change)
	}
	for _, spared := range rehearsal.Spared {
		plan.Spared = append(plan.Spared, kfdefv1.SparedObject{ObjectReference: redactNames(spared.ObjectReference), Message: redact(spared.Because)})
	}
	for _, problem := range problems {
		plan.Problems = append(plan.Problems, kfdefv1.PlanProblem{Application: problem.Application, Reason: problem.Reason, Message: shorten(redact(problem.Message))})
	}
	for _, source := range sources {
		plan.Sources = append(plan.Sources, kfdefv1.SourceRevision{Name: redact(source.Name), Revision: source.Revision})
	}
	return plan, nil
}
