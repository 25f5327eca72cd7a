package crdmigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/internal/kinds"
)

// Siblings holds users' objects of the sibling kinds: the old operator's other kinds, which mlplane does not serve.
type Siblings struct {
	Objects []unstructured.Unstructured

	cluster     Cluster
	definitions map[string]*crd
	// hasDeployments is true if a CRD serves HostingDeployments.
	hasDeployments bool
}

// FindSiblings lists users' objects of the sibling kinds. It fails if the old operator is running,
// because that operator would react to their deletion by deleting the resources in AWS.
func (c Cluster) FindSiblings(ctx context.Context, group Group) (*Siblings, error) {
	running, err := c.runningOperators(ctx, group)
	if err != nil {
		return nil, err
	}
	if len(running) > 0 {
		return nil, errors.New(strings.Join(running, "; "))
	}
	found := &Siblings{cluster: c, definitions: map[string]*crd{}}
	found.hasDeployments = slices.ContainsFunc(group.ConflictingCRDs(), func(definition *crd) bool {
		return definition.Spec.Names.Kind == kinds.HostingDeployment.Names.Kind
	})
	for _, definition := range group.siblings() {
		found.definitions[definition.Spec.Names.Kind] = definition
		objects, err := c.listServed(ctx, definition)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if !createdByOperator(&object) {
				found.Objects = append(found.Objects, object)
			}
		}
	}
	return found, nil
}

// Delete deletes the objects without running their finalizers.
func (s *Siblings) Delete(ctx context.Context) error {
	for _, object := range s.Objects {
		kind := object.GroupVersionKind()
		if err := forceDelete(ctx, s.cluster.resource(s.definitions[kind.Kind], kind.Version), &object); err != nil {
			return fmt.Errorf("deleting %s %s/%s: %w", kind.Kind, object.GetNamespace(), object.GetName(), err)
		}
	}
	return nil
}
