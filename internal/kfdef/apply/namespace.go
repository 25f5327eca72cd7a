package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	controlPlaneLabel = "control-plane"
	// labelManagerPrefix starts the name of each KfDef's own field manager for namespace labels.
	// A label then stays for as long as any KfDef in the namespace applies it.
	labelManagerPrefix = "mlplane-kfdef-labels-"
)

// namespaceLabelsFor returns the labels that kfctl, Kubeflow's former installer, gave a KfDef's namespace. Many webhooks
// skip namespaces that have the label control-plane, so it is included only if a rendered webhook selects on it.
func namespaceLabelsFor(objects []Object) labels.Set {
	wanted := labels.Set{"katib-metricscollector-injection": "enabled"}
	for _, object := range objects {
		// Both kinds have the same selectors.
		var configuration admissionregistrationv1.ValidatingWebhookConfiguration
		if kind := kindOf(object.ObjectReference).GroupKind(); kind != mutatingWebhookKind && kind != validatingWebhookKind || json.Unmarshal(object.content, &configuration) != nil {
			continue
		}
		for _, webhook := range configuration.Webhooks {
			if selector := webhook.NamespaceSelector; selector != nil && (selector.MatchLabels[controlPlaneLabel] != "" ||
				slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == controlPlaneLabel })) {
				wanted[controlPlaneLabel] = "kubeflow"
			}
		}
	}
	return wanted
}

// labelNamespace applies labels to the KfDef's namespace, and removes those that it applied earlier, if RBAC allows it.
// Labels that others have set are left as they are.
func (s *Sync) labelNamespace(ctx context.Context, wanted labels.Set) error {
	if wanted != nil && maps.Equal(wanted, s.cache.namespaceLabels) {
		return nil
	}
	namespace, err := s.serverMetadata.Resource(namespaces).Get(ctx, s.kfdef.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	manager := fmt.Sprintf("%s%.100s", labelManagerPrefix, s.kfdef.Name)
	ours := fieldsOf(namespace, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
	ofKfDefs := fieldsOf(namespace, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, labelManagerPrefix)
	})
	applied, fields := labels.Set{}, fieldpath.NewSet()
	for name, value := range wanted {
		if path := fieldpath.MakePathOrDie("metadata", "labels", name); !labels.Set(namespace.Labels).Has(name) || ofKfDefs.Has(path) {
			applied[name] = value
			fields.Insert(path)
		}
	}
	if !fields.Equals(ours) {
		patch, _ := json.Marshal(metav1.PartialObjectMetadata{ // Plain data cannot fail.
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: namespaceKind.Kind}, ObjectMeta: metav1.ObjectMeta{Name: namespace.Name, Labels: applied},
		})
		_, err = s.client.objects(namespaces, "").Patch(ctx, namespace.Name, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: manager})
		if err == nil {
			s.log(ctx, "Updated the labels of the KfDef's namespace", kfdefv1.ObjectReference{Kind: namespaceKind.Kind, Name: namespace.Name})
		} else if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
			return err
		}
	}
	s.cache.namespaceLabels = wanted
	return nil
}
