package apiserver_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func TestOwnerReferencesNeedThePermissionToDelete(t *testing.T) {
	// host is the Kubernetes cluster whose kube-apiserver proxies to mlplane.
	namespace := host().Namespace(t)
	harness.Check(t, host().Client.Create(ctx, harness.MPIJob.Example(t, namespace, "training")))
	host().Kubectl(t, "", "-n", namespace, "create", "role", "patcher", "--verb", "get,patch", "--resource", "mpijobs")
	host().Kubectl(t, "", "-n", namespace, "create", "rolebinding", "patcher", "--role", "patcher", "--user", "patcher")
	patch := func(access *harness.Access, metadata string) error {
		return access.Client.Patch(ctx, harness.MPIJob.Named(namespace, "training"), client.RawPatch(types.MergePatchType, []byte(`{"metadata":`+metadata+`}`)))
	}
	patcher := host().As(t, "patcher")
	harness.Eventually(t, func() error { return patch(patcher, `{"labels":{"a":"b"}}`) })
	const dangling = `{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"absent","uid":"absent"}]}`
	if err := patch(patcher, dangling); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "metadata.ownerReferences") {
		t.Errorf("got %v, want a 403", err)
	}
	harness.Check(t, patch(host().Access, dangling))
}
