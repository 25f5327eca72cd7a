package kfdef

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// A KfDef that was migrated from a CRD has no user to impersonate. Any use of the empty cluster would panic.
func TestAKfDefWithoutAnIdentityWaits(t *testing.T) {
	scheme := runtime.NewScheme()
	harness.Check(t, kfdefv1.AddToScheme(scheme))
	object := &kfdefv1.KfDef{
		ObjectMeta: metav1.ObjectMeta{Namespace: "t1", Name: "migrated"},
		Spec:       kfdefv1.KfDefSpec{ServiceAccountName: "never-authorized"},
	}
	store := fake.NewClientBuilder().WithScheme(scheme).WithObjects(object).WithStatusSubresource(object).Build()
	r := &reconciler{
		client: store, reader: store, events: &record.FakeRecorder{}, cluster: &apply.Cluster{},
		caches: caches{byName: map[types.NamespacedName]*cache{}},
	}
	_, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
	harness.Check(t, err)
	harness.Check(t, store.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	if ready := condition.Find(object.Status.Conditions, condition.Ready); ready == nil || ready.Reason != "NoIdentity" {
		t.Errorf("%+v", object.Status)
	}
}
