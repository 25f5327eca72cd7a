package kfdef

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// contentOf returns the fields that say what is installed.
func contentOf(kfdef *kfdefv1.KfDef) kfdefv1.KfDefSpec {
	spec := &kfdef.Spec
	return kfdefv1.KfDefSpec{
		Applications: spec.Applications, Repos: spec.Repos, Secrets: spec.Secrets, Plugins: spec.Plugins, Version: spec.Version,
		RenderMode: kfdef.EffectiveRenderMode(),
	}
}

// changesContent reports whether an update changes what is installed.
func changesContent(obj, old *kfdefv1.KfDef) bool {
	return !equality.Semantic.DeepEqual(contentOf(obj), contentOf(old))
}

// triggersController reports whether a write can make the controller use the permissions of status.actingIdentity.
// Suspending a KfDef and orphaning its objects cannot.
func triggersController(obj, old *kfdefv1.KfDef) bool {
	if old == nil {
		return true
	}
	spec := obj.Spec
	if spec.Suspend {
		spec.Suspend = old.Spec.Suspend
	}
	if spec.DeletionPolicy == kfdefv1.DeletionPolicyOrphan {
		spec.DeletionPolicy = old.Spec.DeletionPolicy
	}
	changed := func(annotation string) bool { return obj.Annotations[annotation] != old.Annotations[annotation] }
	return !equality.Semantic.DeepEqual(&spec, &old.Spec) || changed(kfdefv1.RefetchAnnotation) || changed(kfdefv1.ConfirmPruneAnnotation) ||
		// An owner reference lets the garbage collector delete the KfDef.
		addsOwner(obj, old)
}

func addsOwner(obj, old *kfdefv1.KfDef) bool {
	return slices.ContainsFunc(obj.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return !slices.ContainsFunc(old.OwnerReferences, func(known metav1.OwnerReference) bool {
			return known.UID == owner.UID && known.Name == owner.Name && known.Kind == owner.Kind && known.APIVersion == owner.APIVersion
		})
	})
}
