package apply

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// considerRecreating decides whether a change to an immutable field deletes the object, so that it can be created again.
func (c *change) considerRecreating(ctx context.Context, rejection error) (bool, *Problem) {
	advice, err := c.whyNotRecreate(ctx)
	if err != nil {
		return false, problemOf(err)
	}
	if advice != "" {
		problem := problemOf(rejection)
		problem.Message = fmt.Sprintf("to have it deleted and created again, %s: %s", advice, problem.Message)
		return false, problem
	}
	// The old object is deleted only if the new one passes validation and admission.
	if _, err := c.api.Create(ctx, c.desired, metav1.CreateOptions{DryRun: dryRun}); client.IgnoreAlreadyExists(err) != nil {
		return false, problemOf(err)
	}
	c.recreating = true
	return true, nil
}

// whyNotRecreate returns what the user must do to allow the recreation, or "" if it is allowed.
// c.recreate is the manifest's annotation mlplane.io/recreate. An object is Preexisting if the KfDef did not create it.
func (c *change) whyNotRecreate(ctx context.Context) (string, error) {
	annotate, kind := fmt.Sprintf("give its manifest the annotation %s: \"true\"", kfdefv1.RecreateAnnotation), kindOf(c.ObjectReference).GroupKind()
	switch {
	case c.recreate == "true":
		return "", nil
	case c.recreate != "", c.entry.Preexisting, isKept(c.live.GetAnnotations()[kfdefv1.KeepAnnotation]),
		dataKinds[kind] != "", slices.Contains([]schema.GroupKind{claimKind, volumeKind, namespaceKind, crdKind}, kind):
		return annotate, nil
	case !c.kfdef.Spec.Recreate && (!c.hasTTL || jobResult(c.live) == ""):
		// A finished job with a TTL needs no opt-in, because it is about to be deleted anyway.
		return "set spec.recreate", nil
	}
	reason, err := removal{Sync: c.Sync}.checkDependents(ctx, c.live)
	if reason != "" {
		return annotate + " (" + reason + ")", nil
	}
	return "", err
}

func (c *change) deleteForRecreation(ctx context.Context) *Problem {
	if err := c.deleteByUID(ctx, c.api, c.live); err != nil {
		return problemOf(err)
	}
	c.entry.UID = ""
	c.record(c.entry)
	return &Problem{Severity: Waiting, Reason: "Recreating", Message: "it was deleted to change an immutable field, and will be created again"}
}
