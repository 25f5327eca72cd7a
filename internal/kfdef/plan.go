package kfdef

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxDiffBytes limits the size of a plan.
const maxDiffBytes = 4 << 20

// PlanRequest asks what the controller would do for a KfDef.
type PlanRequest struct {
	KfDef *kfdefv1.KfDef
	// Stored is the KfDef as it is now, or nil. Its secrets are in the live objects.
	Stored *kfdefv1.KfDef
	// Reader is the caller. Writer is the user against whose permissions the writes are checked.
	Reader, Writer rest.ImpersonationConfig
	Warn           func(string)
}

// Plan is a dry run of a reconcile. It changes neither the cluster nor the controller's source cache.
func (r *Renderer) Plan(ctx context.Context, cluster *apply.Cluster, request PlanRequest) (*kfdefv1.KfDefPlan, error) {
	kfdef := request.KfDef.DeepCopy()
	if idle := CheckActive(cluster, kfdef); idle != nil {
		return &kfdefv1.KfDefPlan{Problems: []kfdefv1.PlanProblem{{Reason: idle.Reason, Message: idle.Message}}}, nil
	}
	dryRun, err := cluster.NewDryRun(kfdef, request.Reader, request.Writer)
	if err != nil {
		return nil, err
	}
	var inUse []string
	for _, entry := range kfdef.Status.ReposCache {
		inUse = append(inUse, entry.Digest)
	}
	// In the controller's own cache, a download could evict the copy of a source that is in use.
	scratch := *r
	scratch.alwaysFetch = true
	if scratch.fetcher, err = r.fetcher.Scratch(inUse); err != nil {
		return nil, err
	}
	defer func() { _ = scratch.fetcher.Discard() }() // The next start removes what is left.
	revision, err := scratch.Render(ctx, kfdef, dryRun.Secrets, &Cache{})
	if err != nil {
		return nil, err
	}
	problems, err := dryRun.Run(ctx, revision.Applications)
	if err != nil {
		return nil, err
	}
	revision.sources.secrets.maskValuesOf(ctx, request.Stored)
	redact := revision.Redactor()
	for _, a := range revision.applications {
		for _, warning := range a.allWarnings(dryRun.Warnings, redact) {
			request.Warn("application " + a.Name + ": " + warning)
		}
	}
	return describe(ctx, dryRun, slices.Concat(revision.Problems, problems), kfdef.Status.ReposCache, redact)
}

func describe(ctx context.Context, dryRun *apply.DryRun, problems []apply.Problem, sources []kfdefv1.RepoCache, redact func(string) string,
) (*kfdefv1.KfDefPlan, error) {
	plan, room := &kfdefv1.KfDefPlan{}, maxDiffBytes
	redactNames := func(ref kfdefv1.ObjectReference) kfdefv1.ObjectReference {
		ref.Namespace, ref.Name = redact(ref.Namespace), redact(ref.Name)
		return ref
	}
	for _, step := range dryRun.Steps {
		change := step.ObjectChange
		change.ObjectReference = redactNames(change.ObjectReference)
		// A pruned object has no diff, because it may hold secret values that are no longer known.
		if step.After != nil {
			diff, err := maskedDiff(step.Before, step.After, redact)
			if err != nil || ctx.Err() != nil {
				return nil, cmp.Or(err, ctx.Err())
			}
			if len(diff) > room {
				change.Notes = append(change.Notes, "its diff is left out, since the plan has reached its size limit")
			} else {
				change.Diff, room = diff, room-len(diff)
			}
		}
		// Cascade lists the objects that the garbage collector would delete with this one.
		for i := range change.Cascade {
			change.Cascade[i] = redactNames(change.Cascade[i])
		}
		plan.Changes = append(plan.Changes, change)
		count(&plan.Summary, change)
	}
	// Retained and Spared both list objects that are no longer rendered, but would not be deleted.
	for _, retained := range dryRun.Retained {
		plan.Spared = append(plan.Spared, kfdefv1.SparedObject{ObjectReference: redactNames(retained.ObjectReference), Message: redact(retained.Reason)})
	}
	for _, problem := range problems {
		plan.Problems = append(plan.Problems, kfdefv1.PlanProblem{Application: problem.Application, Reason: problem.Reason, Message: shorten(redact(problem.Message))})
	}
	for _, source := range sources {
		plan.Sources = append(plan.Sources, kfdefv1.SourceRevision{Name: redact(source.Name), Revision: source.Revision})
	}
	return plan, nil
}

// count adds a change to the totals, and to those of its application.
func count(summary *kfdefv1.PlanSummary, change kfdefv1.ObjectChange) {
	all := []*kfdefv1.ChangeCounts{&summary.ChangeCounts}
	if change.Application != "" {
		i := slices.IndexFunc(summary.Applications, func(a kfdefv1.ApplicationChanges) bool { return a.Name == change.Application })
		if i < 0 {
			i, summary.Applications = len(summary.Applications), append(summary.Applications, kfdefv1.ApplicationChanges{Name: change.Application})
		}
		all = append(all, &summary.Applications[i].ChangeCounts)
	}
	for _, counts := range all {
		counts.Cascade += int32(len(change.Cascade))
		switch change.Action {
		case kfdefv1.ChangeCreate:
			counts.Create++
		case kfdefv1.ChangeUpdate:
			counts.Update++
		case kfdefv1.ChangeRecreate:
			counts.Recreate++
		case kfdefv1.ChangePrune:
			counts.Prune++
		}
	}
}
