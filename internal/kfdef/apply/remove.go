package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Delete removes every object in status.inventory, as far as is possible now. It has finished when it returns no problems.
func (s *Sync) Delete(ctx context.Context) ([]Problem, error) {
	namespace, err := s.serverMetadata.Resource(namespaces).Get(ctx, s.kfdef.Namespace, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", s.kfdef.Namespace, err)
	}
	terminating := err != nil || namespace.DeletionTimestamp != nil
	if s.catalog, err = s.client.discover(ctx); err != nil {
		return nil, err
	}
	s.watch(nil)
	problems, err := s.remove(ctx, s.kfdef.Status.Inventory, terminating)
	if err == nil && len(problems) == 0 && !terminating {
		err = s.labelNamespace(ctx, nil)
	}
	return problems, err
}

// removal deletes a part of the inventory.
type removal struct {
	*Sync
	others []kfdefv1.KfDef
	// terminating is set if the KfDef's own namespace is being deleted. The impersonated user may then have lost its permissions.
	terminating bool
}

// remove deletes entries stage by stage, and stops at the first stage that is not finished.
func (s *Sync) remove(ctx context.Context, entries []kfdefv1.InventoryEntry, terminating bool) (problems []Problem, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var all kfdefv1.KfDefList
	if err := s.kfdefs.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("looking for KfDefs that share objects: %w", err)
	}
	r := removal{Sync: s, terminating: terminating, others: slices.DeleteFunc(all.Items, func(other kfdefv1.KfDef) bool {
		return other.UID == s.kfdef.UID || other.DeletionTimestamp != nil
	})}
	for _, batch := range removalStages(entries) {
		for _, entry := range batch {
			problem := r.removeOne(ctx, entry)
			if problem != nil && problem.Reason == "Forbidden" && terminating {
				r.retain(entry, "its deletion is forbidden, and the KfDef's namespace is being deleted")
				problem = nil
			}
			if problem == nil {
				s.forget(entry)
			} else {
				problems = append(problems, *withObject(problem, "", entry.ObjectReference))
			}
		}
		if len(problems) > 0 {
			break
		}
	}
	return problems, ctx.Err()
}

// Retained is an object that stays in the cluster.
type Retained struct {
	kfdefv1.ObjectReference
	Reason string
}

func (r Retained) String() string { return Describe(r.ObjectReference) + " stays, because " + r.Reason }

func (s *Sync) retain(entry kfdefv1.InventoryEntry, reason string) {
	s.Retained = append(s.Retained, Retained{entry.ObjectReference, reason})
}

// removeOne returns nil once an object is deleted or retained.
func (r removal) removeOne(ctx context.Context, entry kfdefv1.InventoryEntry) *Problem {
	kind, isServed := r.catalog.lookupAnyVersion(kindOf(entry.ObjectReference))
	switch {
	case r.terminating && entry.Namespace == r.kfdef.Namespace:
		return nil
	case entry.Preexisting:
		r.retain(entry, "it was there before")
		return nil
	case !isServed && r.catalog.unavailable.Has(kindOf(entry.ObjectReference).Group):
		return &Problem{Severity: Waiting, Reason: "WaitingForCluster", Message: "its API is unavailable"}
	case !isServed:
		return nil
	}
	api := r.client.objects(kind.resource, entry.Namespace)
	live, err := api.Get(ctx, entry.Name, metav1.GetOptions{})
	if err == nil && r.isRecorded(entry, live) && live.GetDeletionTimestamp() == nil {
		var reason string
		if reason, err = r.reasonToRetain(ctx, entry, live); reason != "" {
			r.retain(entry, reason)
			return nil
		}
		if err == nil {
			err = r.deleteByUID(ctx, api, live)
		}
		if err == nil {
			live, err = api.Get(ctx, entry.Name, metav1.GetOptions{})
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && !r.isRecorded(entry, live):
		return nil
	case err != nil:
		problem := problemOf(err)
		problem.Message = "deleting it: " + problem.Message
		return problem
	}
	return &Problem{Severity: Waiting, Reason: "WaitingForDeletion", Message: fmt.Sprintf("it is being deleted; its finalizers are %q", live.GetFinalizers())}
}

// isRecorded distinguishes the recorded object from another with the same name. An entry lacks its UID if the server stopped just after creating it.
func (r removal) isRecorded(entry kfdefv1.InventoryEntry, live metav1.Object) bool {
	if entry.UID == "" {
		return live.GetLabels()[uidLabel] == string(r.kfdef.UID)
	}
	return entry.UID == string(live.GetUID())
}

func (s *Sync) deleteByUID(ctx context.Context, api objectAPI, live *unstructured.Unstructured) error {
	err := api.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err == nil {
		s.log(ctx, "Deleted an object", referenceTo(live))
	}
	return err
}
