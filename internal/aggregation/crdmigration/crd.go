package crdmigration

import (
	"bytes"
	"context"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// migrationVersion is the temporary version through which a CRD is read once the APIServices of its real versions point at mlplane.
	migrationVersion = "mlplane"

	pollInterval = 200 * time.Millisecond
	// hostTimeout is how long kube-apiserver may take to act on a change.
	hostTimeout = time.Minute
)

// update changes a CRD in the host cluster, and stores the result in definition.
func (a Adopter) update(ctx context.Context, definition *crd, change func()) error {
	return a.retryOnConflict(ctx, definition, func() error {
		change()
		return a.Client.Update(ctx, definition)
	})
}

func (a Adopter) retryOnConflict(ctx context.Context, definition *crd, write func() error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var current crd
		if err := a.Client.Get(ctx, client.ObjectKeyFromObject(definition), &current); err != nil {
			return err
		}
		*definition = current
		return write()
	})
}

// setPhase records on a CRD how far its migration has got: copying, copied, unserved, and then done.
func setPhase(definition *crd, phase string) {
	metav1.SetMetaDataAnnotation(&definition.ObjectMeta, phaseAnnotation, phase)
}

// begin saves a copy of the CRD, and marks it as being adopted, that is, migrated into mlplane's store.
func (a Adopter) begin(ctx context.Context, definition *crd) error {
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	if err := a.save(definition.Name+".crd.json", definition); err != nil {
		return err
	}
	return a.update(ctx, definition, func() { setPhase(definition, copying) })
}

// freeze serves the CRD only in the migration version. The change also closes the watches on the CRD. If the garbage
// collector's watch stayed open, it would see the CRD's own, now stale, objects go when the CRD is deleted, and delete their children.
func (a Adopter) freeze(ctx context.Context, definition *crd) error {
	return a.update(ctx, definition, func() {
		serveNoVersion(definition)
		versions := definition.Spec.Versions
		added := versions[slices.IndexFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })]
		added.Name, added.Served, added.Storage, added.Deprecated, added.DeprecationWarning = migrationVersion, true, false, false, nil
		definition.Spec.Versions = append(definition.Spec.Versions, added)
	})
}

func (a Adopter) unserve(ctx context.Context, definition *crd) error {
	return a.update(ctx, definition, func() {
		serveNoVersion(definition)
		setPhase(definition, unserved)
	})
}

func serveNoVersion(definition *crd) {
	definition.Spec.Versions = slices.DeleteFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == migrationVersion
	})
	for i := range definition.Spec.Versions {
		definition.Spec.Versions[i].Served = false
	}
}

// removeFromOpenAPI makes kube-apiserver drop the CRD's OpenAPI v3 documents, which would shadow mlplane's own.
// It keeps the documents of unserved versions until it sees the CRD deleted or not Established.
// It sets Established again by itself, sometimes before its OpenAPI controller has seen the change, hence the loop.
func (a Adopter) removeFromOpenAPI(ctx context.Context, definition *crd) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, hostTimeout, true, func(ctx context.Context) (bool, error) {
		document, err := a.REST.Get().AbsPath("/openapi/v3/apis", definition.Spec.Group, migrationVersion).DoRaw(ctx)
		if err != nil || !bytes.Contains(document, []byte("/"+migrationVersion+"/"+definition.Spec.Names.Plural+`"`)) {
			return true, client.IgnoreNotFound(err)
		}
		return false, a.retryOnConflict(ctx, definition, func() error {
			apihelpers.SetCRDCondition(definition, apiextensionsv1.CustomResourceDefinitionCondition{
				Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionFalse, Reason: "Adopted", Message: "mlplane serves this kind",
			})
			return a.Client.Status().Update(ctx, definition)
		})
	})
}

func (a Adopter) finish(ctx context.Context, definition *crd) error {
	return a.update(ctx, definition, func() { setPhase(definition, done) })
}
