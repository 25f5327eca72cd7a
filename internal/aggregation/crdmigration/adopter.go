package crdmigration

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Adopter adopts the CRDs of one group: it migrates their objects into mlplane's store, and stops serving the CRDs.
type Adopter struct {
	Cluster
	// Kinds holds the storage of the group's kinds.
	Kinds []*genericregistry.Storage
	// BackupDir receives a copy of each CRD and its objects, as they were before the adoption.
	BackupDir string
}

// Obstacles returns what must be done before the group can be adopted.
func (a Adopter) Obstacles(ctx context.Context, group Group) ([]string, error) {
	kinds := make([]genericregistry.Kind, len(a.Kinds))
	for i, kind := range a.Kinds {
		kinds[i] = kind
	}
	result, err := a.Preflight(ctx, group, kinds)
	if err != nil {
		return nil, err
	}
	for _, definition := range group.ConflictingCRDs() {
		kind, _ := kindOf(definition, a.Kinds)
		stored, err := kind.Stored(ctx)
		if err != nil {
			return nil, err
		}
		if len(stored) > 0 {
			result.obstacle("the store holds %d %s already, which would be replaced: delete them directly at the server", len(stored), kind.Describe().Plural)
		}
	}
	return result.Obstacles, nil
}

// Run starts or resumes the adoption of a group. The server must return 503 for the group until Run returns.
// register points a version's APIService at the server. registered is true if an earlier run did that.
func (a Adopter) Run(ctx context.Context, group Group, registered bool, register func(ctx context.Context, version string) error) error {
	log := klog.FromContext(ctx).WithValues("group", group.Name)
	// The conflicting CRDs define mlplane's kinds. The siblings define the old operator's other kinds, which mlplane does not serve.
	definitions := slices.Concat(group.ConflictingCRDs(), group.siblings())
	// each runs a step on the CRDs that are in one of the given phases.
	each := func(action string, step func(context.Context, *crd) error, phases ...string) func() error {
		return func() error {
			for _, definition := range definitions {
				if !slices.Contains(phases, phaseOf(definition)) {
					continue
				}
				log.Info("Adopting a CRD", "crd", definition.Name, "step", action)
				if err := step(ctx, definition); err != nil {
					return fmt.Errorf("%s %s: %w", action, definition.Name, err)
				}
			}
			return nil
		}
	}
	for _, step := range []func() error{
		each("marking", a.begin, notStarted),
		// A replica that does not respond with 503 yet must not return 404 once the APIService points at it.
		each("making a first copy of", func(ctx context.Context, definition *crd) error {
			if registered {
				return nil
			}
			return a.copyServed(ctx, definition)
		}, copying),
		func() error { return a.redirect(ctx, group, register) },
		func() error { return a.prepareChildren(ctx) },
		// A frozen CRD is served only in a temporary version, which users do not write to.
		each("freezing", a.freeze, copying),
		each("copying", a.copyFrozen, copying),
		each("removing finalizers from the objects of", a.cleanUpStaleCopies, copied),
		each("unserving", a.unserve, copied),
		each("removing the OpenAPI documents of", a.removeFromOpenAPI, unserved),
		each("finishing", a.finish, unserved),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	log.Info("Adopted the CRDs of a group", "backup", a.BackupDir)
	return nil
}
