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

// Delete removes the whole inventory, as far as it can now. It is done when there are no problems.
func (p *Pass) Delete(ctx context.Context) ([]Problem, error) {
	namespace, err := p.own.Resource(namespaces).Get(ctx, p.kfdef.Namespace, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", p.kfdef.Namespace, err)
	}
	terminating := err != nil || namespace.DeletionTimestamp != nil
	if p.catalog, err = p.access.discover(ctx); err != nil {
		return nil, err
	}
	p.watch(nil)
	return p.remove(ctx, p.kfdef.Status.Inventory, terminating)
}

// removal is the deletion of some of the inventory.
type removal struct {
	*Pass
	others []kfdefv1.KfDef
	// terminating is set if the KfDef's own namespace is being deleted, and with it perhaps the rights of the acting identity.
	terminating bool
}

// remove goes stage by stage, and stops at the first that is not finished.
func (p *Pass) remove(ctx context.Context, entries []kfdefv1.InventoryEntry, terminating bool) (problems []Problem, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var all kfdefv1.KfDefList
	if err := p.kfdefs.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("looking for KfDefs that share objects: %w", err)
	}
	r := removal{Pass: p, terminating: terminating, others: slices.DeleteFunc(all.Items, func(other kfdefv1.KfDef) bool {
		return other.UID == p.kfdef.UID || other.DeletionTimestamp != nil
	})}
	for _, batch := range removalStages(entries) {
		for _, entry := range batch {
			problem := r.removeOne(ctx, entry)
			if problem != nil && problem.Reason == "Forbidden" && terminating {
				r.spare(entry, "its deletion is forbidden, and the KfDef's namespace is going")
				problem = nil
			}
			if problem == nil {
				p.forget(entry)
			} else {
				problems = append(problems, *about(problem, "", entry.ObjectReference))
			}
		}
		if len(problems) > 0 {
			break
		}
	}
	return problems, ctx.Err()
}

// Spared is an object that stays in the cluster.
type Spared struct {
	kfdefv1.ObjectReference
	Because string
}

func (s Spared) String() string { return Describe(s.ObjectReference) + " stays, because " + s.Because }

func (r removal) spare(entry kfdefv1.InventoryEntry, because string) {
	r.Spared = append(r.Spared, Spared{entry.ObjectReference, because})
}

// removeOne returns nil once an object is gone or spared.
func (r removal) removeOne(ctx context.Context, entry kfdefv1.InventoryEntry) *Problem {
	kind, isServed := r.catalog.nearest(kindOf(entry.ObjectReference))
	switch {
	case r.terminating && entry.Namespace == r.kfdef.Namespace:
		return nil
	case entry.Preexisting:
		r.spare(entry, "it was there before")
		return nil
	case !isServed && r.catalog.unavailable.Has(kindOf(entry.ObjectReference).Group):
		return &Problem{Severity: Waiting, Reason: "WaitingForCluster", Message: "its API is unavailable"}
	case !isServed:
		return nil
	}
	api := r.access.objects(kind.resource, entry.Namespace)
	live, err := api.Get(ctx, entry.Name, metav1.GetOptions{})
	if err == nil && r.isOurs(entry, live) && live.GetDeletionTimestamp() == nil {
		var because string
		if because, err = r.reasonToSpare(ctx, entry, live); because != "" {
			r.spare(entry, because)
			return nil
		}
		if err == nil {
			err = deleteExactly(ctx, api, live)
		}
		if err == nil {
			live, err = api.Get(ctx, entry.Name, metav1.GetOptions{})
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && !r.isOurs(entry, live):
		return nil
	case err != nil:
		problem := problemOf(err)
		problem.Message = "deleting it: " + problem.Message
		return problem
	}
	return &Problem{Severity: Waiting, Reason: "WaitingForDeletion", Message: fmt.Sprintf("it is being deleted; its finalizers are %q", live.GetFinalizers())}
}

// isOurs tells the recorded object from a namesake. An entry lacks its UID if the server stopped just after creating it.
func (r removal) isOurs(entry kfdefv1.InventoryEntry, live metav1.Object) bool {
	if entry.UID == "" {
		return live.GetLabels()[uidLabel] == string(r.kfdef.UID)
	}
	return entry.UID == string(live.GetUID())
}

func deleteExactly(ctx context.Context, api objectAPI, live *unstructured.Unstructured) error {
	return api.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}
