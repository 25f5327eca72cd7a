package kfdef

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apiserver/pkg/warning"

	"github.com/mlplane/mlplane/internal/genericregistry"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// copyControllerStatus copies the fields that only the controller may write. They decide what is deleted, and which
// source revisions (commits or digests, in ReposCache) and Secrets are used.
func copyControllerStatus(to, from *kfdefv1.KfDefStatus) {
	to.Inventory, to.ReposCache, to.Secrets, to.LastHandledRefetch = from.Inventory, from.ReposCache, from.Secrets, from.LastHandledRefetch
}

// protectStatus keeps users from changing the fields that belong to the server.
func protectStatus(ctx context.Context, obj, old *kfdefv1.KfDef) {
	requested := obj.Status
	obj.Status.ActingIdentity, obj.Status.RenderMode = old.Status.ActingIdentity, old.Status.RenderMode
	if !genericregistry.IsLoopbackRequest(ctx) {
		copyControllerStatus(&obj.Status, &old.Status)
		if !equality.Semantic.DeepEqual(&requested, &obj.Status) {
			warning.AddWarning(ctx, "", "only the server can change actingIdentity, renderMode, inventory, reposCache, secrets and lastHandledRefetch in the status")
		}
	}
	obj.Status.RenderMode = obj.EffectiveRenderMode()
	// This copies the status fields that must survive an export to an annotation.
	obj.ExportStatus()
}

// resetStatus drops the fields that users could have forged under a CRD. The KfDef then waits until it has a user to impersonate.
func resetStatus(obj *kfdefv1.KfDef, _ string) {
	obj.Status.ActingIdentity, obj.Status.RenderMode = nil, ""
	copyControllerStatus(&obj.Status, &kfdefv1.KfDefStatus{})
	obj.ExportStatus()
}

// keepRevisions carries the source revisions over to the next generation, unless the edit changes what is installed.
func keepRevisions(obj, old *kfdefv1.KfDef) {
	if changesContent(obj, old) || equality.Semantic.DeepEqual(&obj.Spec, &old.Spec) {
		return
	}
	for i := range obj.Status.ReposCache {
		if entry := &obj.Status.ReposCache[i]; entry.ObservedGeneration == old.Generation {
			entry.ObservedGeneration++
		}
	}
}
