package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Rehearsal makes the controller's passes with dry runs for writes, and shows them the cluster as those writes would leave it.
type Rehearsal struct {
	*Pass
	// Steps are the writes, in order.
	Steps []*Step

	reader, writer *userAccess
	states         map[location]*state
	// definitions are those of the CRDs that would be applied.
	definitions []*definition
	// created has the names of the objects that would be, which the cluster may miss when it checks others.
	created sets.Set[string]
}

// Step is one write that a rehearsal has left out.
type Step struct {
	kfdefv1.ObjectChange
	// Before is nil on a Create, and After on a Prune.
	Before, After *unstructured.Unstructured
}

// location is an object's place in the API, in any version.
type location struct {
	resource        schema.GroupResource
	namespace, name string
}

// state is what a rehearsal knows of one object.
type state struct {
	resourceVersion string
	// live is as read, and tried is the outcome of the last dry run. Neither is kept for an object that needs no write.
	live, tried *unstructured.Unstructured
	notes       []string
	// deletion is set once the object counts as deleted.
	deletion *Step
}

// Rehearse reads everything as one user, and has writes checked as those of another. It changes the KfDef's status in place.
func (c *Cluster) Rehearse(kfdef *kfdefv1.KfDef, reader, writer rest.ImpersonationConfig) (_ *Rehearsal, err error) {
	r := &Rehearsal{states: map[location]*state{}, created: sets.New[string]()}
	if r.reader, err = c.as(reader); err != nil {
		return nil, err
	}
	if r.writer, err = c.as(writer); err != nil {
		return nil, err
	}
	r.Pass = c.newPass(kfdef, &Memory{}, r, r.reader.core)
	r.discreet = true
	return r, nil
}

// Run makes passes for as long as one prepares the way for the next. It returns the problems of the last, other than those of health.
func (r *Rehearsal) Run(ctx context.Context, objects []Object, complete bool) ([]Problem, error) {
	for {
		earlier := r.progress()
		problems, err := r.Apply(ctx, objects, complete, func() error { return nil })
		problems = slices.DeleteFunc(problems, func(p Problem) bool { return !p.Unapplied() })
		if err != nil || len(problems) == 0 || r.progress() == earlier {
			return problems, err
		}
	}
}

// progress grows with each write. A Recreate is two.
func (r *Rehearsal) progress() int {
	writes := len(r.Steps)
	for _, step := range r.Steps {
		if step.Action == kfdefv1.ChangeRecreate {
			writes++
		}
	}
	return writes
}

func (r *Rehearsal) discover(ctx context.Context) (catalog, error) {
	c, err := r.reader.discover(ctx)
	for _, d := range r.definitions {
		for _, version := range d.versions {
			if _, known := c.exactly(d.kind.WithVersion(version)); !known && version != "" {
				resource := schema.GroupVersionResource{Group: d.kind.Group, Version: version, Resource: d.plural}
				c.kinds[d.kind] = append(c.kinds[d.kind], served{resource: resource, namespaced: d.namespaced})
			}
		}
	}
	return c, err
}

func (r *Rehearsal) objects(resource schema.GroupVersionResource, namespace string) objectAPI {
	return dryAPI{r, resource, namespace}
}

// list leaves out what would be deleted, and adds what would be created.
func (r *Rehearsal) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (*metav1.PartialObjectMetadataList, error) {
	page, err := r.reader.list(ctx, resource, namespace, options)
	if err != nil {
		return nil, err
	}
	page.Items = slices.DeleteFunc(page.Items, func(item metav1.PartialObjectMetadata) bool {
		known := r.states[location{resource.GroupResource(), item.Namespace, item.Name}]
		return known != nil && known.deletion != nil && known.deletion.Action == kfdefv1.ChangePrune
	})
	for _, step := range r.Steps {
		kind, _ := r.catalog.nearest(kindOf(step.ObjectReference))
		if step.Action == kfdefv1.ChangeCreate && kind.resource.GroupResource() == resource.GroupResource() && (namespace == metav1.NamespaceAll || namespace == step.Namespace) {
			page.Items = append(page.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: step.Namespace, Name: step.Name}})
		}
	}
	return page, nil
}

func (*Rehearsal) want(types.NamespacedName, sets.Set[schema.GroupVersionResource]) {}

// version makes a later pass skip what an earlier one has settled.
func (r *Rehearsal) version(resource schema.GroupVersionResource, namespace, name string) string {
	return r.stateOf(location{resource.GroupResource(), namespace, name}).resourceVersion
}

func (r *Rehearsal) stateOf(at location) *state {
	if r.states[at] == nil {
		r.states[at] = &state{}
	}
	return r.states[at]
}

func (r *Rehearsal) note(action kfdefv1.ChangeAction, object *unstructured.Unstructured) *Step {
	ref := referenceTo(object)
	step := &Step{ObjectChange: kfdefv1.ObjectChange{ObjectReference: ref, Application: r.inventory[keyOf(ref)].Application, Action: action}}
	r.Steps = append(r.Steps, step)
	return step
}
