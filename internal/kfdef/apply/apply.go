package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxObjects keeps the inventory within the size of one stored object.
const maxObjects = 3000

var namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

// Apply brings the cluster to the objects, which are in the order of their applications. If they are complete,
// it also prunes. save must store the status: no object is written before the inventory names it.
func (p *Pass) Apply(ctx context.Context, objects []Object, complete bool, save func() error) (problems []Problem, err error) {
	if p.catalog, err = p.access.discover(ctx); err != nil {
		return holdAll(objects, []Problem{*problemOf(err)}), ctx.Err()
	}
	objects = p.catalog.place(objects, p.kfdef.Namespace)
	if problems = p.preflight(objects); len(problems) > 0 {
		return holdAll(objects, problems), nil
	}
	p.watch(objects)
	for _, batch := range stages(objects) {
		found, err := p.applyBatch(ctx, batch, save)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	if err := p.labelNamespace(ctx); err != nil {
		problems = append(problems, *about(problemOf(err), "", kfdefv1.ObjectReference{Kind: namespaceKind.Kind, Name: p.kfdef.Namespace}))
	}
	if !complete {
		return problems, ctx.Err()
	}
	unpruned, err := p.remove(ctx, p.obsolete(objects, problems), false)
	return append(problems, unpruned...), err
}

// about says whose a problem is.
func about(problem *Problem, application string, object kfdefv1.ObjectReference) *Problem {
	return &Problem{Application: application, Severity: problem.Severity, Reason: problem.Reason, Message: Describe(object) + ": " + problem.Message}
}

// preflight finds what stops the KfDef before its first write.
func (p *Pass) preflight(objects []Object) (problems []Problem) {
	status, definitions := &p.kfdef.Status, definitionsIn(objects)
	status.UnservedObjects = nil
	if len(objects) > maxObjects {
		return []Problem{{Severity: Blocked, Reason: "TooManyObjects",
			Message: fmt.Sprintf("%d objects are more than the limit of %d; split the KfDef", len(objects), maxObjects)}}
	}
	for _, object := range objects {
		replacement, gone := p.catalog.unserved(object.ObjectReference, definitions)
		if !gone {
			continue
		}
		status.UnservedObjects = append(status.UnservedObjects, kfdefv1.UnservedObject{ObjectReference: object.ObjectReference, Replacement: replacement})
		advice := "use " + replacement
		if replacement == "" {
			advice = "nothing replaces it"
		}
		problems = append(problems, *about(&Problem{Severity: Blocked, Reason: "APINotServed",
			Message: fmt.Sprintf("%s is not served, %s", object.APIVersion, advice)}, object.Application, object.ObjectReference))
	}
	return problems
}

// holdAll adds that no application gets anywhere.
func holdAll(objects []Object, problems []Problem) []Problem {
	cause := problems[0].Reason
	for i, object := range objects {
		if i == 0 || object.Application != objects[i-1].Application {
			problems = append(problems, Problem{Application: object.Application, Severity: Waiting, Reason: "NotStarted",
				Message: "nothing is applied while the KfDef has the problem " + cause})
		}
	}
	return problems
}

// watch follows the kinds of the objects and of the inventory, as far as they are served.
func (p *Pass) watch(objects []Object) {
	resources := sets.New[schema.GroupVersionResource]()
	add := func(ref kfdefv1.ObjectReference) {
		if kind, ok := p.catalog.exactly(kindOf(ref)); ok && slices.Contains(kind.verbs, "watch") {
			resources.Insert(kind.resource)
		}
	}
	for _, object := range objects {
		add(object.ObjectReference)
	}
	for _, entry := range p.inventory {
		add(entry.ObjectReference)
	}
	p.access.want(client.ObjectKeyFromObject(p.kfdef), resources)
}

// applyBatch tries every object first, so that the inventory gains only what the acting identity may write.
func (p *Pass) applyBatch(ctx context.Context, batch []Object, save func() error) (problems []Problem, err error) {
	var writes []*change
	unsaved := false
	for _, object := range batch {
		c := &change{Pass: p, Object: object}
		needed, problem := c.inspect(ctx)
		if problem != nil {
			problems = append(problems, *about(problem, object.Application, object.ObjectReference))
		}
		if needed {
			writes = append(writes, c)
			unsaved = p.record(c.entry) || unsaved
		}
	}
	if unsaved {
		if err := save(); err != nil {
			return nil, err
		}
	}
	for _, c := range writes {
		if problem := c.write(ctx); problem != nil {
			problems = append(problems, *about(problem, c.Application, c.ObjectReference))
		}
	}
	return problems, ctx.Err()
}

// obsolete returns the entries that are rendered no more. Those of an application that is not fully applied stay:
// what replaces them may not be there.
func (p *Pass) obsolete(objects []Object, problems []Problem) []kfdefv1.InventoryEntry {
	wanted, unfinished := sets.New[key](), sets.New[string]()
	for _, object := range objects {
		wanted.Insert(keyOf(object.ObjectReference))
	}
	for _, problem := range problems {
		if problem.Unapplied() {
			unfinished.Insert(problem.Application)
		}
	}
	return slices.DeleteFunc(slices.Clone(p.kfdef.Status.Inventory), func(entry kfdefv1.InventoryEntry) bool {
		return wanted.Has(keyOf(entry.ObjectReference)) || unfinished.Has(entry.Application)
	})
}

// labelNamespace adds the labels that kfctl gave a KfDef's namespace, if the acting identity may.
func (p *Pass) labelNamespace(ctx context.Context) error {
	if p.memory.namespaceLabelled {
		return nil
	}
	namespace, err := p.own.Resource(namespaces).Get(ctx, p.kfdef.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	all := labels.Merge(labels.Set{"control-plane": "kubeflow", "katib-metricscollector-injection": "enabled"}, namespace.Labels)
	if len(all) > len(namespace.Labels) {
		patch, _ := json.Marshal(metav1.PartialObjectMetadata{ // Plain data cannot fail.
			ObjectMeta: metav1.ObjectMeta{Labels: all, ResourceVersion: namespace.ResourceVersion},
		})
		_, err = p.access.objects(namespaces, "").Patch(ctx, namespace.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
		return err
	}
	p.memory.namespaceLabelled = true
	return nil
}
