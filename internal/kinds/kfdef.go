package kinds

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/internal/status/statustree"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/validation"
)

// KfDef describes the kind KfDef.
var KfDef = &Descriptor[v1.KfDef]{
	Names: Names{
		Group: v1.GroupName, Kind: "KfDef", Plural: "kfdefs",
		Versions: []string{v1.SchemeGroupVersion.Version}, Categories: []string{"ml"},
	},
	AddToScheme:     v1.AddToScheme,
	Conditions:      func(kfdef *v1.KfDef) *[]condition.Condition { return &kfdef.Status.Conditions },
	PrepareExported: keepExportedStatus,
	Validate:        validation.ValidateKfDef,
	State:           state.OfKfDef,
	Tree:            statustree.KfDef,
	Plugin: Plugin{
		Commands: []Command{Plan, Suspend, Resume, Retry},
		NewPlan:  func() runtime.Object { return &v1.KfDefPlan{} },
	},
	Patches: map[Command]PatchFunc[v1.KfDef]{Suspend: suspendKfDef(true), Resume: suspendKfDef(false), Retry: refetchKfDef},
}

func suspendKfDef(suspend bool) PatchFunc[v1.KfDef] {
	return func(kfdef *v1.KfDef) (Patch, error) {
		return suspendPatch(kfdef.Spec.Suspend, suspend, "spec", "suspend"), nil
	}
}

func refetchKfDef(kfdef *v1.KfDef) (Patch, error) {
	if kfdef.Spec.Suspend {
		return Patch{}, errors.New("it is suspended; resume it instead")
	}
	return timestampPatch("will be fetched and applied again", "metadata", "annotations", v1.RefetchAnnotation), nil
}

// keepExportedStatus preserves the identity that the controller impersonates. An export from an older release has it only in the status.
func keepExportedStatus(kfdef *v1.KfDef) []string {
	if kfdef.Annotations[v1.ExportedStatusAnnotation] == "" && kfdef.Status.ActingIdentity != nil {
		// This copies the identity from the status to the annotation.
		kfdef.ExportStatus()
	}
	return nil
}
