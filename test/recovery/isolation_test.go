package recovery_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func keyOf(kind harness.Kind, name string) string {
	return "/mlplane/" + kind.Group + "/" + kind.Plural() + "/default/" + name
}

func TestCorruptObjectsAreNamedAndTheRestIsServed(t *testing.T) {
	t.Parallel()
	cluster, etcd := harness.StartCluster(t), startEtcd(t, t.TempDir())
	server, _ := startWithAWS(t, cluster, "--etcd-servers", etcd.url)
	job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "broken"))
	worker := awaitExists(t, cluster, "broken-worker-0", &corev1.Pod{})
	deep := strings.Replace(harness.JSON(t, harness.KfDef.Example(t, "default", "deep")), `"spec":{`,
		`"spec":{"plugins":[{"kind":"P","spec":{"a":`+strings.Repeat("[", 9995)+strings.Repeat("]", 9995)+`}}],`, 1)
	corrupt := map[string]string{
		keyOf(harness.KfDef, "deep"):  deep,
		keyOf(harness.KfDef, "empty"): "{}",
		keyOf(harness.KfDef, "other"): harness.JSON(t, harness.TuningJob.Example(t, "default", "other")),
	}
	for _, kind := range harness.AllKinds {
		corrupt[keyOf(kind, "broken")] = "k8s\x00\xff not an object"
	}
	for key, value := range corrupt {
		_, err := etcd.client.Put(ctx, key, value)
		harness.Check(t, err)
	}

	expectServed := func(name string) {
		t.Helper()
		for _, kind := range harness.AllKinds {
			awaitUnavailable(t, cluster.Access, kind.Named("default", "broken"), "default/broken cannot be decoded")
			harness.Eventually(t, func() error {
				listed, err := cluster.TryKubectl(t, "", "get", kind.String(), "-o", "wide", "--field-selector", "status.state=Broken")
				return errors.Join(err, harness.Missing(listed, "broken"))
			})
		}
		awaitReady(t, cluster.Access, harness.Create(t, cluster.Access, harness.HostingDeployment.Example(t, "default", name)), "True")
		cluster.AwaitGarbageCollector(t)
		harness.ExpectKept(t, cluster, worker)
	}
	expectServed("before-restart")
	server.Stop(t)
	server.Start(t)
	expectServed("after-restart")
	harness.Contains(t, server.Log(), keyOf(harness.KfDef, "deep"))
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, filepath.Join(t.TempDir(), "backup"))
	printed, _ := harness.TryMlplane(t, "check", "--kubeconfig", cluster.Kubeconfig)
	harness.Contains(t, printed, "KfDef default/deep cannot be decoded")

	const remove = "kubectl -n default delete kfdef broken"
	harness.Contains(t, harness.Read(t, harness.Path("docs", "recovery.md")), remove)
	cluster.Kubectl(t, "", append(strings.Fields(remove)[1:], "deep", "empty", "other")...)
	harness.Check(t, cluster.Client.Delete(ctx, job))
	for _, object := range []*unstructured.Unstructured{job, harness.KfDef.Named("default", "broken")} {
		harness.Check(t, cluster.Gone(object))
	}
}

const policyOnDaemonSets = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limits}
spec:
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [daemonsets]}]
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: limits}
spec: {policyName: limits, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Allow}}
`

func awaitReport(t *testing.T, cluster *harness.Cluster, apiService string, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var report corev1.ConfigMap
		err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: harness.SystemNamespace, Name: "mlplane-registration"}, &report)
		return errors.Join(err, harness.Missing(report.Data[apiService], parts...))
	})
}

// The server lacks the permissions for a policy's parameters, for the MPIJob controller's cache, and for a CRD migration.
func TestMissingPermissionsAffectOnlyTheirOwnPart(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	cluster.Kubectl(t, "", "delete", "clusterrolebinding", "mlplane-kfdef", "mlplane-mpijob", "mlplane-adoption")
	cluster.Kubectl(t, policyOnDaemonSets, "create", "-f", "-")
	cluster.InstallCRD(t, harness.NewCRD(harness.KfDef.Group, harness.KfDef.Kind, "v1"))
	old := harness.Create(t, cluster.Access, harness.KfDef.Example(t, "default", "old"))
	server, _ := startWithAWS(t, cluster, "--adopt-crds")

	awaitReport(t, cluster, "v1."+harness.KfDef.Group, "not registered", "forbidden", "mlplane-adoption")
	harness.ExpectKept(t, cluster, old)
	harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))
	awaitReady(t, cluster.Access, harness.Create(t, cluster.Access, harness.HostingDeployment.Example(t, "default", "churn")), "True")
	harness.Eventually(t, func() error { return harness.Missing(server.Log(), "limitranges is forbidden") })
	server.Kubectl(t, "", "get", "--raw", "/readyz")

	t.Log("the MPIJob controller starts once it has its role")
	cluster.Kubectl(t, "", "apply", "-f", harness.Path("artifacts", "deploy", "rbac", "mpijob.yaml"))
	awaitExists(t, cluster, "job-worker-0", &corev1.Pod{})
}
