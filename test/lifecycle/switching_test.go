package lifecycle_test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

var (
	mpiJobV1   = harness.MPIJob.In("v1")
	pyTorchJob = harness.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}}
)

// applyTrainingOperatorCRDs applies the CRDs for MPIJob and PyTorchJob from training-operator's release.
func applyTrainingOperatorCRDs(t *testing.T, cluster *harness.Cluster) {
	dir := filepath.Join(harness.ModuleDir(t, "github.com/kubeflow/training-operator@v1.9.3"), "manifests", "base", "crds")
	files := []string{"-f", filepath.Join(dir, "kubeflow.org_mpijobs.yaml"), "-f", filepath.Join(dir, "kubeflow.org_pytorchjobs.yaml")}
	cluster.Kubectl(t, "", append([]string{"apply", "--server-side", "--force-conflicts"}, files...)...)
	cluster.Kubectl(t, "", append([]string{"wait", "--for=condition=Established", "--timeout=2m"}, files...)...)
}

// ownedJob is a job with two children.
type ownedJob struct {
	name     string
	children []client.Object
}

func createOwnedJob(t *testing.T, cluster *harness.Cluster, name string) ownedJob {
	job := harness.Create(t, cluster.Access, mpiJobV1.Example(t, "default", name))
	config := &corev1.ConfigMap{ObjectMeta: ownedBy(job, name+"-config")}
	harness.Check(t, cluster.Client.Create(ctx, config))
	return ownedJob{name, []client.Object{createPod(t, cluster, job), config}}
}

func (j ownedJob) delete(t *testing.T, cluster *harness.Cluster, kind harness.Kind, policy metav1.DeletionPropagation) {
	t.Helper()
	job := kind.Named("default", j.name)
	harness.Eventually(t, func() error { return cluster.Client.Delete(ctx, job, client.PropagationPolicy(policy)) })
	harness.Eventually(t, func() error { return cluster.Gone(job) })
	if policy != metav1.DeletePropagationOrphan {
		for _, child := range j.children {
			harness.Eventually(t, func() error { return cluster.Gone(child) })
		}
	}
}

// The host's components are never restarted here, because users of managed clusters cannot restart them.
func TestSwitchFromTrainingOperatorAndBack(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	// That role may list everything, and would hide a permission that the other roles lack.
	cluster.Kubectl(t, "", "delete", "clusterrolebinding", "mlplane-kfdef")
	applyTrainingOperatorCRDs(t, cluster)
	cluster.Kubectl(t, "", "-n", "kube-public", "create", "deployment", "trainer", "--image", "registry.example/kubeflow/training-operator:v1.9.3")
	torchJob := pyTorchJob.Named("default", "torch")
	torchJob.Object["spec"] = map[string]any{"pytorchReplicaSpecs": map[string]any{}}
	torchPod := createPod(t, cluster, harness.Create(t, cluster.Access, torchJob))
	jobs := map[string]ownedJob{}
	// The canary is deleted before the migration, to show that the garbage collector already watches the CRD.
	for _, name := range []string{"canary", "background", "foreground", "orphan", "kept"} {
		jobs[name] = createOwnedJob(t, cluster, name)
	}
	t.Log("the garbage collector watches the jobs in v1")
	jobs["canary"].delete(t, cluster, mpiJobV1, metav1.DeletePropagationForeground)

	t.Log("check names what would break, and keeps the PyTorchJob running")
	check := []string{"check", "--kubeconfig", cluster.Kubeconfig}
	findings := harness.MlplaneFails(t, check...)
	harness.Contains(t, findings, "kubeflow.org/v1 will no longer serve MPIJobs", "manifests", "Python SDK", `"lifecycle.test" in default`,
		"kubectl mlplane convert", "--drop-versions kubeflow.org/v1", ": --enable-scheme=pytorchjob\n", "found 2 problem(s)")
	if strings.Contains(findings, "--replicas 0") {
		t.Errorf("check advises stopping every PyTorchJob:\n%s", findings)
	}
	// With Recreate, the old pod is deleted although no kubelet makes the new one ready.
	cluster.Kubectl(t, "", "-n", "kube-public", "patch", "deployment", "trainer", "--type=json", "-p", `[
		{"op": "replace", "path": "/spec/strategy", "value": {"type": "Recreate"}},
		{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--enable-scheme=pytorchjob"]}]`)
	harness.Eventually(t, func() error {
		printed, err := harness.TryMlplane(t, append(check, "--drop-versions", "kubeflow.org/v1")...)
		return errors.Join(err, harness.Missing(printed, "drop ", "Python SDK"))
	})

	t.Log("the migration from the CRD waits for --drop-versions")
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: harness.WithoutControllers("--adopt-crds")})
	awaitReport(t, cluster, "v2beta1.kubeflow.org", "not registered", "--drop-versions kubeflow.org/v1")
	server.Stop(t)
	server.Args = append(server.Args, "--drop-versions", "kubeflow.org/v1")
	server.Start(t)
	awaitReport(t, cluster, "v2beta1.kubeflow.org", "<registered>")

	t.Log("every kind of deletion works at once, and without the ClusterRole for the migration")
	cluster.Kubectl(t, "", "delete", "clusterrolebinding", "mlplane-adoption")
	jobs["background"].delete(t, cluster, harness.MPIJob, metav1.DeletePropagationBackground)
	jobs["foreground"].delete(t, cluster, harness.MPIJob, metav1.DeletePropagationForeground)
	jobs["orphan"].delete(t, cluster, harness.MPIJob, metav1.DeletePropagationOrphan)
	expectOpenAPIFromMlplane(t, cluster, harness.MPIJob)
	harness.ExpectKept(t, cluster, append(append(jobs["orphan"].children, jobs["kept"].children...), torchJob, torchPod)...)
	if owners := cluster.Kubectl(t, "", "get", "pod/orphan-worker-0", "-o", "jsonpath={.metadata.ownerReferences}"); owners != "" {
		t.Errorf("the orphan still has owners: %s", owners)
	}
	expectNoForbiddenRequests(t, server)

	t.Log("a CRD that is applied again is reported as a second set of jobs, and the suggested command fixes that")
	applyTrainingOperatorCRDs(t, cluster)
	awaitReport(t, cluster, "v2beta1.kubeflow.org", "a second set of MPIJobs in v1", "stale copies")
	advice := regexp.MustCompile(`kubectl (patch crd .*')`).FindStringSubmatch(harness.MlplaneFails(t, check...))[1]
	if printed, err := exec.Command("sh", "-c", `"$0" --kubeconfig "$1" `+advice, harness.Tool(t, "kubectl"), cluster.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", advice, err, printed)
	}
	awaitReport(t, cluster, "v2beta1.kubeflow.org", "<registered>")
	harness.Mlplane(t, check...)

	t.Log("the export goes back into training-operator's CRD")
	resilient := harness.MPIJob.Example(t, "default", "resilient")
	harness.Check(t, unstructured.SetNestedField(resilient.Object, "RestartGang", "spec", "runPolicy", "failurePolicy", "action"))
	harness.Create(t, cluster.Access, resilient)
	export := filepath.Join(t.TempDir(), "objects.yaml")
	printed := harness.Mlplane(t, "uninstall", "--kubeconfig", cluster.Kubeconfig, "--export", export, "--mpijob-version", "v1")
	harness.Contains(t, printed, "default/resilient is exported without spec.launchMode", "spec.runPolicy.failurePolicy")
	if strings.Contains(printed, "default/kept") {
		t.Errorf("a job that came from training-operator loses fields:\n%s", printed)
	}
	cluster.Kubectl(t, "", "delete", "crd", "mpijobs.kubeflow.org", "--timeout=2m")
	applyTrainingOperatorCRDs(t, cluster)
	harness.Eventually(t, func() error {
		printed, _ := harness.NewAccess(t, cluster.Kubeconfig).TryKubectl(t, "", "create", "--validate=strict", "-f", export)
		return harness.Missing(printed, "kept created", "resilient created")
	})
	harness.ExpectKept(t, cluster, append(jobs["kept"].children, torchPod)...)
}

// expectOpenAPIFromMlplane waits until the host publishes mlplane's schemas for the kinds, and nothing of their old CRDs.
func expectOpenAPIFromMlplane(t *testing.T, cluster *harness.Cluster, kinds ...harness.Kind) {
	t.Helper()
	get := func(path string) string {
		document, _ := cluster.TryKubectl(t, "", "get", "--raw", path)
		return document
	}
	for _, kind := range kinds {
		// A CRD has no such path.
		ours := fmt.Sprintf(`"/apis/%s/watch/%s"`, kind.GroupVersion(), kind.Plural())
		harness.Eventually(t, func() error {
			index := get("/openapi/v3")
			switch {
			case !strings.Contains(get("/openapi/v2"), ours):
				return fmt.Errorf("/openapi/v2 lacks %s", ours)
			case !strings.Contains(get("/openapi/v3/apis/"+kind.GroupVersion().String()), ours):
				return fmt.Errorf("/openapi/v3 lacks %s", ours)
			case !strings.Contains(index, kind.GroupVersion().String()) || strings.Contains(index, "/mlplane"):
				return fmt.Errorf("/openapi/v3 should list %s and no temporary version: %s", kind.GroupVersion(), index)
			}
			return nil
		})
	}
	if left := cluster.Kubectl(t, "", "get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "mlplane-adoption", "--ignore-not-found", "-o", "name"); left != "" {
		t.Errorf("the migration left %s", left)
	}
}

func TestOnlyTheChosenGroupsAreRegistered(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	cluster.InstallCRD(t, crdOf(harness.KfDef))
	old := harness.Create(t, cluster.Access, harness.KfDef.Example(t, "default", "old"))
	harness.Contains(t, harness.MlplaneFails(t, "serve", "--data-dir", t.TempDir(), "--api-groups", "kubeflow"), `--api-groups: unknown group "kubeflow"`)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: []string{"--adopt-crds", "--api-groups=kubeflow.org"}})
	registered := func() string {
		return strings.Join(strings.Fields(cluster.Kubectl(t, "", "get", "apiservices", "-l", "app.kubernetes.io/managed-by=mlplane", "-o", "jsonpath={..group}")), " ")
	}
	if got := registered(); got != "kubeflow.org kubeflow.org kubeflow.org" {
		t.Errorf("registered %s", got)
	}
	harness.ExpectKept(t, cluster, old)
	harness.Contains(t, harness.Mlplane(t, "check", "--kubeconfig", cluster.Kubeconfig), "v2beta1 is registered", "--api-groups leaves it out")
	job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))

	t.Log("a group that is left out stays registered while it has objects")
	server.Stop(t)
	server.Args[len(server.Args)-1] = "--api-groups=sagemaker.aws.amazon.com"
	server.Start(t)
	awaitReport(t, cluster, "v2beta1.kubeflow.org", "<registered, but", "1 object(s)")
	harness.Contains(t, harness.MlplaneFails(t, "check", "--kubeconfig", cluster.Kubeconfig), "no controller runs")
	harness.Check(t, cluster.Client.Delete(ctx, job))
	harness.Eventually(t, func() error { return harness.Missing("<"+registered()+">", "<sagemaker.aws.amazon.com>") })
}
