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

// DryRun runs syncs whose writes are server-side dry runs. Its reads return the state that those writes would produce.
type DryRun struct {
	*Sync
	// Steps are the writes, in order.
	Steps []*Step

	reader, writer *userClient
	states         map[location]*state
	// definitions are those of the CRDs that would be applied.
	definitions []*definition
	// created has the names of the objects that would be created. The cluster may reject other objects because these are missing.
	created sets.Set[string]
}

// Step is one write that a sync would make.
type Step struct {
	kfdefv1.ObjectChange
	// Before is nil on a Create, and After on a Prune.
	Before, After *unstructured.Unstructured
}

// location is the path of an object in the API, without the version.
type location struct {
	resource        schema.GroupResource
	namespace, name string
}

// state is what a dry run knows of one object.
type state struct {
	resourceVersion string
	// live is as read, and outcome is the result of the last dry run. Neither is kept for an object that needs no write.
	live, outcome *unstructured.Unstructured
	notes         []string
	// deletion is set once the object counts as deleted.
	deletion *Step
}

// NewDryRun returns a dry run that reads as one user and writes as another. It modifies the KfDef's status.
func (c *Cluster) NewDryRun(kfdef *kfdefv1.KfDef, reader, writer rest.ImpersonationConfig) (_ *DryRun, err error) {
	r := &DryRun{states: map[location]*state{}, created: sets.New[string]()}
	if r.reader, err = c.impersonate(reader); err != nil {
		return nil, err
	}
	if r.writer, err = c.impersonate(writer); err != nil {
		return nil, err
	}
	r.Sync = c.newSync(kfdef, &Cache{}, r, r.reader.core)
	r.isDryRun = true
	return r, nil
}

// Run repeats the sync until it makes no progress. It returns the last sync's problems, except those about objects' health.
func (r *DryRun) Run(ctx context.Context, applications []Application) ([]Problem, error) {
	for {
		earlier := r.progress()
		problems, err := r.Apply(ctx, applications, func() error { return nil })
		problems = slices.DeleteFunc(problems, func(p Problem) bool { return !p.Unapplied() })
		if err != nil || len(problems) == 0 || r.progress() == earlier {
			return problems, err
		}
	}
}

// progress counts the writes so far. A Recreate counts as two.
func (r *DryRun) progress() int {
	writes := len(r.Steps)
	for _, step := range r.Steps {
		if step.Action == kfdefv1.ChangeRecreate {
			writes++
		}
	}
	return writes
}

func (r *DryRun) discover(ctx context.Context) (catalog, error) {
	c, err := r.reader.discover(ctx)
	for _, d := range r.definitions {
		for _, version := range d.versions {
			if _, known := c.lookup(d.kind.WithVersion(version)); !known && version != "" {
				resource := schema.GroupVersionResource{Group: d.kind.Group, Version: version, Resource: d.plural}
				c.kinds[d.kind] = append(c.kinds[d.kind], served{resource: resource, namespaced: d.namespaced})
			}
		}
	}
	return c, err
}

func (r *DryRun) objects(resource schema.GroupVersionResource, namespace string) objectAPI {
	return dryRunAPI{r, resource, namespace}
}

// list leaves out what would be deleted, and adds what would be created.
func (r *DryRun) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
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
		kind, _ := r.catalog.lookupAnyVersion(kindOf(step.ObjectReference))
		if step.Action == kfdefv1.ChangeCreate && kind.resource.GroupResource() == resource.GroupResource() && (namespace == metav1.NamespaceAll || namespace == step.Namespace) {
			page.Items = append(page.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: step.Namespace, Name: step.Name}})
		}
	}
	return page, nil
}

func (*DryRun) setWatches(types.NamespacedName, sets.Set[schema.GroupVersionResource]) {}

// cachedResourceVersion makes a later sync skip the objects that an earlier one has handled.
func (r *DryRun) cachedResourceVersion(resource schema.GroupVersionResource, namespace, name string) string {
	return r.stateOf(location{resource.GroupResource(), namespace, name}).resourceVersion
}

func (r *DryRun) stateOf(at location) *state {
	if r.states[at] == nil {
		r.states[at] = &state{}
	}
	return r.states[at]
}

func (r *DryRun) addStep(action kfdefv1.ChangeAction, object *unstructured.Unstructured) *Step {
	ref := referenceTo(object)
	step := &Step{ObjectChange: kfdefv1.ObjectChange{ObjectReference: ref, Application: r.inventory[keyOf(ref)].Application, Action: action}}
	r.Steps = append(r.Steps, step)
	if action == kfdefv1.ChangePrune {
		// Cascade lists the objects that the garbage collector would delete with this one.
		step.Cascade = r.cascades[keyOf(ref)]
	}
	return step
}
