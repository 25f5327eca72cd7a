package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smdvalue "sigs.k8s.io/structured-merge-diff/v6/value"
)

// buildDesired sets c.desired to the manifest, without the changes that would undo other controllers' work.
func (c *change) buildDesired() error {
	c.desired = &unstructured.Unstructured{}
	if err := c.desired.UnmarshalJSON(c.content); err != nil {
		return err
	}
	c.desired.SetName(c.Name)
	c.desired.SetNamespace(c.Namespace)
	if c.live != nil {
		c.leaveControllerFields()
		for _, path := range c.ignoredPaths() {
			copyPath(c.desired.Object, c.live.Object, path, false)
			c.usesLiveValues = true
		}
	}
	annotations := map[string]string{managerAnnotation: client.ObjectKeyFromObject(c.kfdef).String()}
	// A Preexisting object is one that this KfDef did not create.
	if !c.entry.Preexisting {
		annotations[creatorAnnotation] = c.creator()
	}
	c.desired.SetAnnotations(labels.Merge(c.desired.GetAnnotations(), annotations))
	c.desired.SetLabels(labels.Merge(c.desired.GetLabels(), labels.Set{uidLabel: string(c.kfdef.UID)}))
	if c.generated != nil {
		c.desired.Object["data"] = c.generated.data()
	}
	return nil
}

// controllerFields are rendered fields that other controllers are meant to change: CA injectors, volume resizers and Kueue.
var controllerFields = map[schema.GroupKind][]string{
	crdKind: {"spec", "conversion", "webhook", "clientConfig", "caBundle"},
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: {"spec", "caBundle"},
	claimKind: {"spec", "resources", "requests", "storage"},
	jobKind:   {"spec", "suspend"},
}

// leaveControllerFields removes from c.desired the fields that another controller has taken over and is meant to change.
func (c *change) leaveControllerFields() {
	if c.autoscaled {
		unstructured.RemoveNestedField(c.desired.Object, "spec", "replicas")
	}
	ours := fieldsOf(c.live, isOurs)
	if ours.Empty() {
		// The first apply takes the fields over from an earlier installer.
		return
	}
	theirs := fieldsOf(c.live, isController).Difference(ours)
	leave := func(object map[string]any, parent fieldpath.Path, names ...string) {
		path := parent.Copy()
		for _, name := range names {
			path = append(path, fieldpath.PathElement{FieldName: &name})
		}
		if theirs.Has(path) {
			unstructured.RemoveNestedField(object, names...)
		}
	}
	switch kind := kindOf(c.ObjectReference).GroupKind(); kind {
	case serviceAccountKind:
		c.keepAddedPullSecrets()
	case mutatingWebhookKind, validatingWebhookKind:
		webhooks, _ := c.desired.Object["webhooks"].([]any)
		for _, item := range webhooks {
			webhook, _ := item.(map[string]any)
			name, _ := webhook["name"].(string)
			path := fieldpath.MakePathOrDie("webhooks", &smdvalue.FieldList{{Name: "name", Value: smdvalue.NewValueInterface(name)}})
			leave(webhook, path, "clientConfig", "caBundle")
			// istiod installs its webhook with Ignore, and changes that to Fail once it is serving.
			if webhook["failurePolicy"] == "Ignore" {
				leave(webhook, path, "failurePolicy")
			}
			// Knative and AKS extend the selector, and Knative the rules. They do so again after a new manifest is applied.
			if !c.manifestChanged() {
				leave(webhook, path, "namespaceSelector")
				leave(webhook, path, "rules")
			}
		}
	default:
		if path := controllerFields[kind]; path != nil {
			leave(c.desired.Object, nil, path...)
		}
	}
}

// keepAddedPullSecrets adds to c.desired the pull secrets that a controller has appended. The list is atomic, so ownership
// does not say which items those are. After a change of the manifest, only OpenShift's can be told from formerly rendered ones.
func (c *change) keepAddedPullSecrets() {
	ownedByController := fieldsOf(c.live, isController).Has(fieldpath.MakePathOrDie("imagePullSecrets"))
	rendered, _ := c.desired.Object["imagePullSecrets"].([]any)
	live, _ := c.live.Object["imagePullSecrets"].([]any)
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	in := func(list []any, item any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return nameOf(other) == nameOf(item) })
	}
	merged := slices.DeleteFunc(slices.Clone(live), func(item any) bool {
		added := ownedByController && !c.manifestChanged() || strings.HasPrefix(nameOf(item), c.Name+"-dockercfg-")
		return !added && !in(rendered, item)
	})
	for _, item := range rendered {
		if !in(merged, item) {
			merged = append(merged, item)
		}
	}
	if len(rendered) > 0 {
		c.desired.Object["imagePullSecrets"], c.usesLiveValues = merged, true
	}
}
