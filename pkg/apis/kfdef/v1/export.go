package v1

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/labels"
)

// exportedStatus is the value of ExportedStatusAnnotation.
//
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type exportedStatus struct {
	ActingIdentity *Identity       `json:"actingIdentity,omitempty"`
	RenderMode     RenderMode      `json:"renderMode,omitempty"`
	Secrets        []SecretVersion `json:"secrets,omitempty"`
}

// ExportStatus copies status.actingIdentity, status.renderMode and status.secrets to ExportedStatusAnnotation.
// It replaces the map of annotations, which the caller may share with another object.
func (k *KfDef) ExportStatus() {
	value, _ := json.Marshal(exportedStatus{k.Status.ActingIdentity, k.EffectiveRenderMode(), k.Status.Secrets}) // Plain data cannot fail.
	k.Annotations = labels.Merge(k.Annotations, labels.Set{ExportedStatusAnnotation: string(value)})
}

// ImportStatus is the reverse of ExportStatus. A malformed annotation yields no identity.
func (k *KfDef) ImportStatus() {
	var exported exportedStatus
	if json.Unmarshal([]byte(k.Annotations[ExportedStatusAnnotation]), &exported) != nil {
		return
	}
	k.Status.Secrets = exported.Secrets
	if exported.ActingIdentity != nil && exported.ActingIdentity.Username != "" {
		k.Status.ActingIdentity = exported.ActingIdentity
	}
	if exported.RenderMode == RenderModeStack || exported.RenderMode == RenderModeOverlay {
		k.Status.RenderMode = exported.RenderMode
	}
}
