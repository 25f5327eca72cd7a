package apiserver_test

import (
	"encoding/json"
	"fmt"
	"sort"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/check"
	"github.com/mlplane/mlplane/test/harness"
)

// withPlugin returns a KfDef manifest whose plugin has the given JSON text as a value.
func withPlugin(t *testing.T, name, value string) string {
	kfdef := harness.KfDef.Example(t, "", name)
	harness.Check(t, unstructured.SetNestedSlice(kfdef.Object, []any{map[string]any{"kind": "Plugin", "spec": map[string]any{"a": "VALUE"}}}, "spec", "plugins"))
	return strings.Replace(harness.JSON(t, kfdef), `"VALUE"`, value, 1)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func expectInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !apierrors.IsInvalid(err) {
		t.Fatalf("got %.300v, want a 422", err)
	}
	harness.Contains(t, err.Error(), parts...)
}

func TestDeepNestingAndHugeNumbersAreRejected(t *testing.T) {
	api, path := discovery.NewDiscoveryClientForConfigOrDie(standalone().Config).RESTClient(), harness.KfDef.Path(harness.RandomName())
	harness.Check(t, api.Patch(types.ApplyYAMLPatchType).AbsPath(path, "stored").Param("fieldManager", "owner").Body([]byte(withPlugin(t, "stored", nested(check.MaxDepth-1)))).Do(ctx).Error())
	for value, want := range map[string]string{
		nested(check.MaxDepth): "spec.plugins[0].spec: Invalid value: lists and objects must be nested at most 100 levels deep",
		nested(9995):           "nested at most 120 levels deep",
		"1e400":                `1e400, near the key "a", is too large`,
		"[-1E+400]":            "is too large",
	} {
		manifest := []byte(withPlugin(t, "stored", value))
		expectInvalid(t, api.Post().AbsPath(path).Body([]byte(withPlugin(t, "new", value))).Do(ctx).Error(), want)
		for _, patch := range []types.PatchType{types.MergePatchType, types.ApplyYAMLPatchType} {
			expectInvalid(t, api.Patch(patch).AbsPath(path, "stored").Param("fieldManager", "owner").Body(manifest).Do(ctx).Error(), want)
		}
	}
}

func variables(count int, format string) []any {
	list := make([]any, count)
	for i := range list {
		list[i] = map[string]any{"name": fmt.Sprintf(format, i)}
	}
	return list
}

func withVariables(t *testing.T, namespace string, list []any) *unstructured.Unstructured {
	job := harness.MPIJob.Example(t, namespace, "job")
	harness.Check(t, unstructured.SetNestedSlice(job.Object, []any{map[string]any{"name": "worker", "image": "mpi", "env": list}},
		"spec", "mpiReplicaSpecs", "Worker", "template", "spec", "containers"))
	return job
}

func TestLongListsAreRejectedAndErrorsAreCapped(t *testing.T) {
	api, namespace := standalone().Client, harness.RandomName()
	const tooMany = "spec.mpiReplicaSpecs.Worker.template.spec.containers[0].env: Too many"
	expectInvalid(t, api.Create(ctx, withVariables(t, namespace, variables(20_000, "=%d"))), tooMany)

	err := api.Create(ctx, withVariables(t, namespace, variables(check.MaxItems, "=%d")))
	expectInvalid(t, err, "env[0].name", "more error(s)")
	if causes := len(err.(apierrors.APIStatus).Status().Details.Causes); causes != check.MaxErrors+1 {
		t.Errorf("the response has %d errors", causes)
	}

	job := withVariables(t, namespace, variables(check.MaxItems, "V%d"))
	harness.Check(t, api.Create(ctx, job))
	patch := func(key string, list []any) error {
		encoded, err := json.Marshal(list)
		harness.Check(t, err)
		return api.Patch(ctx, job, client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil,
			`{"spec":{"mpiReplicaSpecs":{"Worker":{"template":{"spec":{"containers":[{"name":"worker",%q:%s}]}}}}}}`, key, encoded)))
	}
	expectInvalid(t, patch("$setElementOrder/env", variables(10_000, "V%d")), "at most 2000 items")
	expectInvalid(t, patch("env", variables(1, "ONE_MORE_%d")), tooMany)
}

func TestTheLargestAcceptedObjectCanBeDeleted(t *testing.T) {
	api, namespace := standalone().Client, harness.RandomName()
	sized := func(size int) *unstructured.Unstructured {
		kfdef := &unstructured.Unstructured{}
		harness.Check(t, kfdef.UnmarshalJSON([]byte(withPlugin(t, fmt.Sprintf("n%07d", size), `"`+strings.Repeat("x", size)+`"`))))
		kfdef.SetNamespace(namespace)
		kfdef.SetFinalizers([]string{"example.com/hold"})
		return kfdef
	}
	tooLarge := func(size int) bool {
		err := api.Create(ctx, sized(size))
		if err != nil && !apierrors.IsRequestEntityTooLargeError(err) {
			t.Fatalf("%d bytes: %.300v", size, err)
		}
		return err != nil
	}
	if !tooLarge(1_600_000) || !tooLarge(2_500_000) {
		t.Fatal("an object above the limit was stored")
	}
	const floor = 1_550_000
	largest := sized(floor - 1 + sort.Search(30_000, func(extra int) bool { return tooLarge(floor + extra) }))
	harness.Check(t, api.Delete(ctx, largest))
	harness.Check(t, api.Patch(ctx, largest, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	harness.Check(t, standalone().Gone(largest))
}

func TestANamespaceSelectorSpansAllPages(t *testing.T) {
	// The routes are through kube-apiserver, and straight to a server without a cluster.
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		for i := range 10 {
			harness.Check(t, access.Client.Create(ctx, harness.MPIJob.Example(t, namespace, fmt.Sprint("job", i))))
		}
		listed := access.Kubectl(t, "", "get", "mpijobs", "-A", "--field-selector", "metadata.namespace="+namespace, "--chunk-size", "3", "-o", "name")
		if count := len(strings.Fields(listed)); count != 10 {
			t.Errorf("listed %d of 10:\n%s", count, listed)
		}
	})
}
