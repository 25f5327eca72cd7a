package crdmigration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mlplane/mlplane/internal/aggregation/host"
)

// quietPeriod is how long a frozen CRD's objects must stay unchanged before they are copied into mlplane's store.
// A frozen CRD is served only in a temporary version, which users do not write to. The period covers writes that were
// in flight when the CRD was frozen, and writes through a kube-apiserver replica that saw the change late.
const quietPeriod = 2 * time.Second

// copyServed copies a CRD's objects while users can still change them.
func (a Adopter) copyServed(ctx context.Context, definition *crd) error {
	kind, ours := kindOf(definition, a.Kinds)
	if !ours {
		return nil
	}
	objects, err := a.listServed(ctx, definition)
	if err != nil {
		return err
	}
	// Adopt replaces the kind's objects in mlplane's store with these.
	return kind.Adopt(ctx, objects)
}

// listFrozen reads a CRD's objects through the migration version. It retries until the host serves that version.
func (a Adopter) listFrozen(ctx context.Context, definition *crd) (objects []unstructured.Unstructured, err error) {
	if timedOut := wait.PollUntilContextTimeout(ctx, pollInterval, hostTimeout, true, func(context.Context) (bool, error) {
		objects, err = host.ListAll(ctx, a.resource(definition, migrationVersion))
		return err == nil, nil
	}); timedOut != nil {
		return nil, errors.Join(timedOut, err)
	}
	stored, err := apihelpers.GetCRDStorageVersion(definition)
	for i := range objects {
		objects[i].SetAPIVersion(definition.Spec.Group + "/" + stored)
	}
	return objects, err
}

// listUntilQuiet repeats listFrozen until no object has changed for the quiet period.
func (a Adopter) listUntilQuiet(ctx context.Context, definition *crd) ([]unstructured.Unstructured, error) {
	objects, err := a.listFrozen(ctx, definition)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, quietPeriod, false, func(ctx context.Context) (bool, error) {
		before := objects
		objects, err = a.listFrozen(ctx, definition)
		return slices.EqualFunc(before, objects, func(a, b unstructured.Unstructured) bool {
			return a.GetResourceVersion() == b.GetResourceVersion()
		}), err
	})
	return objects, err
}

// copyFrozen makes the final copy. The objects of the old operator's other kinds are only saved to the backup directory.
func (a Adopter) copyFrozen(ctx context.Context, definition *crd) error {
	kind, ours := kindOf(definition, a.Kinds)
	list := a.listFrozen
	if ours {
		list = a.listUntilQuiet
	}
	objects, err := list(ctx, definition)
	if err != nil {
		return err
	}
	if err := a.save(definition.Name+".objects.json", asList(objects)); err != nil {
		return err
	}
	if ours {
		markForCascade(definition, kind.Describe(), objects)
		if err := kind.Adopt(ctx, objects); err != nil {
			return fmt.Errorf("%w; until the adoption finishes, kubectl reaches the old objects as %s.%s.%s",
				err, definition.Spec.Names.Plural, migrationVersion, definition.Spec.Group)
		}
	}
	return a.update(ctx, definition, func() { setPhase(definition, copied) })
}

// cleanUpStaleCopies removes the finalizers of the objects left in the CRD, which would block the deletion of the CRD.
// It also deletes the objects that the old operator created for its own use. The operator is stopped, so AWS is not called.
func (a Adopter) cleanUpStaleCopies(ctx context.Context, definition *crd) error {
	objects, err := a.listFrozen(ctx, definition)
	if err != nil {
		return err
	}
	_, ours := kindOf(definition, a.Kinds)
	resource := a.resource(definition, migrationVersion)
	for _, object := range objects {
		release := removeFinalizers
		if !ours && createdByOperator(&object) {
			release = forceDelete
		}
		if err := release(ctx, resource, &object); err != nil {
			return err
		}
	}
	return nil
}

func asList(objects []unstructured.Unstructured) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Items: objects}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	return list
}

func (a Adopter) save(name string, content runtime.Object) error {
	data, err := json.Marshal(content)
	if err == nil {
		err = os.MkdirAll(a.BackupDir, 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(filepath.Join(a.BackupDir, name), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("saving a backup: %w", err)
	}
	return nil
}
