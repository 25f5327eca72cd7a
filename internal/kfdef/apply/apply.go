package apply

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxObjects keeps the inventory within the size of one stored object.
const maxObjects = 3000

var namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

// Apply applies the applications in dependsOn order. If all were rendered, it also prunes.
// save must store the status. It is called so that no object is written before status.inventory lists it.
func (s *Sync) Apply(ctx context.Context, applications []Application, save func() error) (problems []Problem, err error) {
	s.applications, s.Warnings = newApplicationSet(applications), map[string][]string{}
	var objects []Object
	for _, application := range applications {
		objects = append(objects, application.Objects...)
	}
	// The catalog is the result of API discovery.
	if s.catalog, err = s.client.discover(ctx); err != nil {
		return blockAll(objects, []Problem{*problemOf(err)}), ctx.Err()
	}
	objects = s.catalog.assignNamespaces(objects, s.kfdef.Namespace, s.applications.depths)
	if problems = s.preflight(objects); len(problems) > 0 {
		return blockAll(objects, problems), nil
	}
	s.watch(objects)
	// Obsolete objects are those in status.inventory that are no longer rendered.
	s.markObsolete(objects)
	// An application's depth is the length of its longest dependsOn chain.
	for depth := range s.applications.maxDepth + 1 {
		allowed, waiting := s.selectAtDepth(objects, depth, problems)
		problems = append(problems, waiting...)
		for _, batch := range stages(allowed) {
			found, err := s.applyBatch(ctx, batch, save)
			if err != nil {
				return nil, err
			}
			problems = append(problems, found...)
		}
	}
	if !s.applications.allRendered {
		return problems, ctx.Err()
	}
	if err := s.labelNamespace(ctx, namespaceLabelsFor(objects)); err != nil {
		problems = append(problems, *withObject(problemOf(err), "", kfdefv1.ObjectReference{Kind: namespaceKind.Kind, Name: s.kfdef.Namespace}))
	}
	unpruned, err := s.prune(ctx, s.prunable(problems))
	// unconfirmed has a problem if a prune waits for the annotation mlplane.io/confirm-prune.
	return slices.Concat(problems, unpruned, s.unconfirmed), err
}

// withObject returns a copy of a problem that names its application and object.
func withObject(problem *Problem, application string, object kfdefv1.ObjectReference) *Problem {
	return &Problem{Application: application, Severity: problem.Severity, Reason: problem.Reason, Message: Describe(object) + ": " + problem.Message}
}

// preflight returns the problems that prevent any write.
func (s *Sync) preflight(objects []Object) (problems []Problem) {
	status, definitions := &s.kfdef.Status, definitionsIn(objects)
	status.UnservedObjects = nil
	if len(objects) > maxObjects {
		return []Problem{{Severity: Blocked, Reason: "TooManyObjects",
			Message: fmt.Sprintf("%d objects are more than the limit of %d; split the KfDef", len(objects), maxObjects)}}
	}
	for _, object := range objects {
		replacement, gone := s.catalog.unserved(object.ObjectReference, definitions)
		if !gone {
			continue
		}
		status.UnservedObjects = append(status.UnservedObjects, kfdefv1.UnservedObject{ObjectReference: object.ObjectReference, Replacement: replacement})
		advice := "use " + replacement
		if replacement == "" {
			advice = "nothing replaces it"
		}
		problems = append(problems, *withObject(&Problem{Severity: Blocked, Reason: "APINotServed",
			Message: fmt.Sprintf("%s is not served, %s", object.APIVersion, advice)}, object.Application, object.ObjectReference))
	}
	return problems
}

// blockAll adds a problem for each application, saying that it was not applied.
func blockAll(objects []Object, problems []Problem) []Problem {
	cause := problems[0].Reason
	for i, object := range objects {
		if i == 0 || object.Application != objects[i-1].Application {
			problems = append(problems, Problem{Application: object.Application, Severity: Waiting, Reason: "NotStarted",
				Message: "nothing is applied while the KfDef has the problem " + cause})
		}
	}
	return problems
}

// watch starts watches for the served kinds of the objects and of the inventory.
func (s *Sync) watch(objects []Object) {
	resources := sets.New[schema.GroupVersionResource]()
	add := func(ref kfdefv1.ObjectReference) {
		if kind, ok := s.catalog.lookup(kindOf(ref)); ok && slices.Contains(kind.verbs, "watch") {
			resources.Insert(kind.resource)
		}
	}
	for _, object := range objects {
		add(object.ObjectReference)
	}
	for _, entry := range s.inventory {
		add(entry.ObjectReference)
	}
	s.client.setWatches(client.ObjectKeyFromObject(s.kfdef), resources)
}

// applyBatch dry-runs every object first, so that the inventory gains only objects that the impersonated user may write.
func (s *Sync) applyBatch(ctx context.Context, batch []Object, save func() error) (problems []Problem, err error) {
	report := func(c *change, problem *Problem) {
		if problem != nil {
			problem = withObject(s.pruneBlockers(ctx, c, problem), c.Application, c.ObjectReference)
			problem.Message = c.maskSecretData(problem.Message)
			problems = append(problems, *problem)
		}
	}
	var writes []*change
	unsaved := false
	for _, object := range batch {
		c := &change{Sync: s, Object: object}
		needed, problem := c.inspect(ctx)
		if report(c, problem); needed {
			writes = append(writes, c)
			unsaved = s.record(c.entry) || unsaved
		}
	}
	if unsaved {
		if err := save(); err != nil {
			return nil, err
		}
	}
	for _, c := range writes {
		if ctx.Err() != nil {
			break
		}
		// The cluster can complete a canceled request, and the next sync might look for the object before that happens.
		report(c, c.write(context.WithoutCancel(ctx)))
	}
	return problems, ctx.Err()
}
