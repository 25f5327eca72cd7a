package recovery_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// startWithAWS starts a server whose SageMaker is the emulator.
func startWithAWS(t *testing.T, cluster *harness.Cluster, args ...string) (*harness.Server, *emulator.Emulator) {
	aws := emulator.New(clock.RealClock{}, 300*time.Millisecond)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	return harness.StartServer(t, harness.ServerOptions{
		Host: cluster, Env: []string{"AWS_ENDPOINT_URL=" + listener.URL}, Args: append(args, "--sagemaker-poll-interval=500ms", "--sagemaker-qps=50"),
	}), aws
}

func writesTo(aws *emulator.Emulator) []emulator.Call {
	return slices.DeleteFunc(slices.Clone(aws.Calls()), func(call emulator.Call) bool { return !call.IsWrite() })
}

func patch(t *testing.T, access *harness.Access, object *unstructured.Unstructured, path, value string) {
	t.Helper()
	harness.Check(t, access.Client.Patch(ctx, object, client.RawPatch("application/json-patch+json", fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, path, value))))
}

func awaitExists[T client.Object](t *testing.T, cluster *harness.Cluster, name string, object T) T {
	t.Helper()
	harness.Eventually(t, func() error {
		return cluster.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, object)
	})
	return object
}

// newKfDef returns a KfDef whose applications each install one ConfigMap of the application's name, from directories under root.
func newKfDef(t *testing.T, root, name string, applications ...string) *unstructured.Unstructured {
	var list []any
	for _, application := range applications {
		dir := filepath.Join(root, application)
		harness.Check(t, os.MkdirAll(dir, 0o755))
		harness.Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: [map.yaml]\n"), 0o600))
		harness.Check(t, os.WriteFile(filepath.Join(dir, "map.yaml"), fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n", application), 0o600))
		list = append(list, map[string]any{"name": application, "kustomizeConfig": map[string]any{"repoRef": map[string]any{"name": "manifests", "path": application}}})
	}
	kfdef := harness.KfDef.Named("default", name)
	kfdef.Object["spec"] = map[string]any{"repos": []any{map[string]any{"name": "manifests", "uri": root}}, "applications": list}
	return kfdef
}

func suspendedJob(t *testing.T, name string) *unstructured.Unstructured {
	job := harness.MPIJob.Example(t, "default", name)
	harness.Check(t, unstructured.SetNestedField(job.Object, true, "spec", "runPolicy", "suspend"))
	return job
}

const modelURL = "/spec/models/0/containers/0/modelDataUrl"

// After a restore each object has a hold: the controllers only observe it, until it matches the external state or is released.
// An object that owns pods but is not in the backup is listed as Missing.
func TestARestoreChangesNothingExternalUntilReleased(t *testing.T) {
	t.Parallel()
	cluster, root, backup := harness.StartCluster(t), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	server, aws := startWithAWS(t, cluster, "--source-allow", root)
	admin := cluster.Access
	deployment := func(name string) *unstructured.Unstructured {
		return harness.Create(t, admin, harness.HostingDeployment.Example(t, "default", name))
	}
	newKfDef(t, root, "", "added", "later")
	updated, reapplied, deleted, untouched := deployment("updated"), deployment("reapplied"), deployment("deleted"), deployment("untouched")
	platform, steady := harness.Create(t, admin, newKfDef(t, root, "platform", "first")), harness.Create(t, admin, newKfDef(t, root, "steady", "second"))
	resumed, idle := harness.Create(t, admin, suspendedJob(t, "resumed")), harness.Create(t, admin, suspendedJob(t, "idle"))
	finished := harness.Create(t, admin, harness.MPIJob.Example(t, "default", "finished"))
	for _, object := range []*unstructured.Unstructured{updated, reapplied, deleted, untouched, platform, steady} {
		awaitReady(t, admin, object, "True")
	}
	awaitReady(t, admin, resumed, "Suspended")
	awaitReady(t, admin, idle, "Suspended")
	awaitExists(t, cluster, "finished-launcher", &batchv1.Job{})
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, backup)

	t.Log("everything that happens after the backup")
	patch(t, admin, updated, modelURL, `"s3://example-bucket/v2.tar.gz"`)
	patch(t, admin, reapplied, modelURL, `"s3://example-bucket/v2.tar.gz"`)
	patch(t, admin, resumed, "/spec/runPolicy/suspend", "false")
	patch(t, admin, platform, "/spec/applications/-", `{"name":"added","kustomizeConfig":{"repoRef":{"name":"manifests","path":"added"}}}`)
	harness.Check(t, admin.Client.Delete(ctx, deleted))
	// A job with deleteAfterFinishedSeconds leaves the same state behind: neither an object nor children.
	harness.Check(t, admin.Client.Delete(ctx, finished, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	newer, laterKfDef := deployment("newer"), harness.Create(t, admin, newKfDef(t, root, "later", "later"))
	missing := harness.Create(t, admin, harness.MPIJob.Example(t, "default", "missing"))
	for _, object := range []*unstructured.Unstructured{updated, reapplied, newer, platform, laterKfDef} {
		awaitReady(t, admin, object, "True")
	}
	harness.Eventually(t, func() error { return cluster.Gone(deleted) })
	harness.Eventually(t, func() error { return cluster.Gone(finished) })
	worker, orphanedWorker := awaitExists(t, cluster, "resumed-worker-2", &corev1.Pod{}), awaitExists(t, cluster, "missing-worker-2", &corev1.Pod{})
	added, later := awaitExists(t, cluster, "added", &corev1.ConfigMap{}), awaitExists(t, cluster, "later", &corev1.ConfigMap{})
	newer, err := get(admin, newer)
	harness.Check(t, err)
	arn, _, _ := unstructured.NestedString(newer.Object, "status", "endpointArn")

	server.Stop(t)
	writesBefore := len(writesTo(aws))
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, "--replace", backup)
	server.Start(t)

	t.Log("objects that match are released, and the others wait")
	holds := map[string]string{
		"hostingdeployment/default/updated":    "Waiting: ",
		"hostingdeployment/default/reapplied":  "Waiting: ",
		"hostingdeployment/default/deleted":    "Waiting: Create",
		"hostingdeployment/orphan/" + arn:      "Orphaned: ",
		"mpijob/default/resumed":               "Waiting: ",
		"mpijob/default/finished":              "Waiting: create ",
		"mpijob/default/missing":               "Missing: delete its",
		"kfdef/default/platform":               "Waiting: delete configmaps default/added",
		"kfdef/orphan/configmap:default/later": "Orphaned: ",
	}
	awaitHolds(t, admin, holds)
	t.Log(runDocumented(t, admin, "mlplane recovery"))
	awaitReady(t, admin, updated, "False AwaitingRelease", "mlplane recovery release hostingdeployment/default/updated")
	awaitUnavailable(t, admin, missing, "lacks MPIJob default/missing")
	harness.Contains(t, admin.Kubectl(t, "", "get", "mpijobs", "-o", "wide"), "missing")
	harness.Contains(t, server.Kubectl(t, "", "get", "--raw", "/metrics"), `mlplane_recovery_holds{state="Waiting"} 6`)
	cluster.AwaitGarbageCollector(t)
	harness.ExpectKept(t, cluster, worker, orphanedWorker, added, later)
	harness.Check(t, cluster.Gone(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "finished-worker-0"}}))

	t.Log("the holds outlast a restart")
	server.Stop(t)
	server.Start(t)
	awaitHolds(t, admin, holds)
	if writes := writesTo(aws)[writesBefore:]; len(writes) > 0 {
		t.Fatalf("SageMaker got %d writes, starting with %s %s", len(writes), writes[0].Action, writes[0].Name)
	}

	t.Log("an object that matched, and a new one, are reconciled as usual")
	patch(t, admin, idle, "/spec/runPolicy/suspend", "false")
	awaitExists(t, cluster, "idle-worker-0", &corev1.Pod{})
	awaitReady(t, admin, deployment("fresh"), "True")

	t.Log("one object is released")
	if printed, err := harness.TryMlplane(t, "recovery", "release", "kfdef/default/platform", "kfdef/default/typo", "--kubeconfig", cluster.Kubeconfig); err == nil {
		t.Errorf("an unknown ID was accepted: %s", printed)
	}
	runDocumented(t, admin, "mlplane recovery release kfdef/default/platform")
	harness.Eventually(t, func() error { return cluster.Gone(added) })
	awaitReady(t, admin, platform, "True")
	harness.ExpectKept(t, cluster, worker, orphanedWorker)

	t.Log("the newer manifest is applied again, and everything is released")
	patch(t, admin, reapplied, modelURL, `"s3://example-bucket/v2.tar.gz"`)
	runDocumented(t, admin, "mlplane recovery release --all")
	awaitHolds(t, admin, nil)
	for _, object := range []*unstructured.Unstructured{updated, reapplied, deleted} {
		awaitReady(t, admin, object, "True")
	}
	awaitExists(t, cluster, "finished-worker-0", &corev1.Pod{})
	for _, object := range []client.Object{worker, missing, orphanedWorker} {
		harness.Eventually(t, func() error { return cluster.Gone(object) })
	}
	harness.ExpectKept(t, cluster, later)
}

func TestAStandaloneServerAlsoWaitsAfterARestore(t *testing.T) {
	t.Parallel()
	server, aws := startWithAWS(t, nil)
	backup := filepath.Join(t.TempDir(), "backup")
	deployment := harness.Create(t, server.Access, harness.HostingDeployment.Example(t, "default", "churn"))
	awaitReady(t, server.Access, deployment, "True")
	harness.Mlplane(t, "backup", "--kubeconfig", server.Kubeconfig, backup)
	harness.Check(t, server.Client.Delete(ctx, deployment))
	harness.Eventually(t, func() error { return server.Gone(deployment) })
	server.Stop(t)
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, backup)
	server.Start(t)
	awaitHolds(t, server.Access, map[string]string{"hostingdeployment/default/churn": "Waiting: Create"})

	t.Log("an object that was deleted after the backup is deleted again, and then released")
	server.Kubectl(t, "", "delete", "hostingdeployment", "churn", "--wait=false")
	harness.Mlplane(t, "recovery", "release", "--all", "--kubeconfig", server.Kubeconfig)
	harness.Eventually(t, func() error { return server.Gone(deployment) })
	awaitHolds(t, server.Access, nil)
	if created := slices.DeleteFunc(writesTo(aws), func(call emulator.Call) bool { return call.Action != "CreateEndpoint" }); len(created) != 1 {
		t.Errorf("the endpoint was created %d times", len(created))
	}
}

// Before it creates an endpoint, the controller looks for one that a lost object of the same name created.
func TestADeniedLookupStallsLongAfterARestore(t *testing.T) {
	t.Parallel()
	cluster, backup := harness.StartCluster(t), filepath.Join(t.TempDir(), "backup")
	server, aws := startWithAWS(t, cluster)
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, backup)
	awaitReady(t, cluster.Access, harness.Create(t, cluster.Access, harness.HostingDeployment.Example(t, "default", "churn")), "True")
	server.Stop(t)
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, "--replace", backup)
	server.Start(t)
	awaitHolds(t, cluster.Access, nil)

	server.Stop(t)
	aws.Intercept(func(call emulator.Call) (fault emulator.Fault) {
		if call.Action == "ListEndpoints" {
			fault.Error = emulator.Denial
		}
		return fault
	})
	writesBefore := len(writesTo(aws))
	server.Start(t)
	again := harness.Create(t, cluster.Access, harness.HostingDeployment.Example(t, "default", "churn"))
	awaitReady(t, cluster.Access, again, "False PreviousResourceUnknown", "sagemaker:ListEndpoints")
	if writes := writesTo(aws)[writesBefore:]; len(writes) > 0 {
		t.Errorf("SageMaker got %d writes, starting with %s %s", len(writes), writes[0].Action, writes[0].Name)
	}
}
