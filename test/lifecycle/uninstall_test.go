package lifecycle_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func TestUninstallLeavesPodsAndEndpointsRunning(t *testing.T) {
	t.Parallel()
	c := newLegacyCluster(t)
	server := harness.StartServer(t, c.serverOptions())
	namespace := c.Namespace(t)
	harness.Create(t, c.Access, harness.MPIJob.Example(t, namespace, "train"))
	harness.Create(t, c.Access, harness.HostingDeployment.Example(t, namespace, "churn"))
	harness.Create(t, c.Access, harness.TuningJob.Example(t, namespace, "tune"))
	c.Kubectl(t, "", "-n", namespace, "wait", "hostingdeployment/churn", "hyperparametertuningjob/tune", "--for", "condition=Ready", "--timeout", "2m")
	c.Kubectl(t, "", "-n", namespace, "wait", "pod/train-worker-2", "--for", "create", "--timeout", "2m")
	var pods corev1.PodList
	harness.Check(t, c.Client.List(ctx, &pods, client.InNamespace(namespace)))
	inAWS, calls := c.aws.Resources(), len(c.aws.Calls())

	export := filepath.Join(t.TempDir(), "objects.yaml")
	for _, mode := range []string{"--no-export", "--export=" + export} {
		harness.Contains(t, harness.MlplaneFails(t, "uninstall", "--kubeconfig", c.Kubeconfig, "--namespace", namespace, mode), "give --namespace "+harness.SystemNamespace)
	}
	harness.Contains(t, harness.Mlplane(t, "uninstall", "--kubeconfig", c.Kubeconfig, "--export", export), "Exported 3 object(s)", "Unregistered v1alpha2.kubeflow.org")
	harness.Contains(t, harness.MlplaneFails(t, "uninstall", "--kubeconfig", c.Kubeconfig, "--export", export), "exists")
	harness.Contains(t, harness.MlplaneFails(t, "uninstall", "--kubeconfig", c.Kubeconfig, "--export", export+".2"), "not registered", "--no-export")
	harness.Contains(t, harness.MlplaneFails(t, "check", "--kubeconfig", c.Kubeconfig), "being uninstalled", "mlplane.io/uninstall-")
	rejection, _ := server.TryKubectl(t, "", "-n", namespace, "delete", "hostingdeployment", "churn")
	harness.Contains(t, rejection, "being uninstalled")
	manifests := harness.Read(t, export)
	harness.Contains(t, manifests, "endpointName: "+*inAWS.Endpoints[0].EndpointName, "hyperParameterTuningJobName: "+*inAWS.Jobs[0].HyperParameterTuningJobName)
	if strings.Contains(manifests, "status:") || strings.Contains(manifests, "finalizers:") {
		t.Errorf("the export holds more than manifests:\n%s", manifests)
	}
	server.Stop(t)
	server.StartDirect(t)
	if services := c.Kubectl(t, "", "get", "apiservices"); strings.Contains(services, "kubeflow") {
		t.Errorf("the server registered again:\n%s", services)
	}
	if services := c.Kubectl(t, "", "-n", harness.SystemNamespace, "get", "services", "--ignore-not-found"); services != "" {
		t.Errorf("a Service would be in the way of an installation:\n%s", services)
	}
	server.Stop(t)
	c.Kubectl(t, "", "api-resources")

	t.Log("the export applies to empty CRDs, under which the garbage collector would delete children that still had owner references")
	c.installCRD(t, "mpijobs-v0.8.2.yaml", harness.MPIJob)
	c.installCRD(t, "hostingdeployments.yaml", harness.HostingDeployment)
	c.installCRD(t, "hyperparametertuningjobs.yaml", harness.TuningJob)
	collectGarbage(t, c.Cluster)
	for i := range pods.Items {
		harness.ExpectKept(t, c.Cluster, &pods.Items[i])
	}
	c.Kubectl(t, "", "apply", "--validate=warn", "-f", export)
	for _, call := range c.aws.Calls()[calls:] {
		if call.IsWrite() {
			t.Errorf("the uninstall called %s", call.Action)
		}
	}
	c.Kubectl(t, "", "delete", "namespace", namespace, "--timeout", "2m")
}

func TestAFailedUninstallLeavesTheServerWorking(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: harness.WithoutControllers()})
	uninstall := []string{"uninstall", "--kubeconfig", cluster.Kubeconfig, "--export", filepath.Join(t.TempDir(), "missing", "objects.yaml")}
	annotations := func() string {
		return cluster.Kubectl(t, "", "-n", harness.SystemNamespace, "get", "configmap/mlplane-store", "--output=jsonpath={.metadata.annotations}")
	}
	expectWrites := func(name string) {
		t.Helper()
		if left := annotations(); strings.Contains(left, "uninstall") {
			t.Fatalf("the uninstall was not canceled: %s", left)
		}
		harness.Eventually(t, func() error { return cluster.Client.Create(ctx, harness.MPIJob.Example(t, "default", name)) })
	}

	harness.Contains(t, harness.MlplaneFails(t, uninstall...), "no such file or directory")
	expectWrites("after-an-error")

	t.Log("the command is interrupted while it waits for a server that is down, and whose report is from an earlier uninstall")
	server.Stop(t)
	cluster.Kubectl(t, "", "-n", harness.SystemNamespace, "patch", "configmap/mlplane-registration", "--patch", `{"data": {"uninstall": "stopped"}}`)
	var printed strings.Builder
	command := exec.Command(harness.Binary(t), uninstall...)
	command.Stderr = &printed
	harness.Check(t, command.Start())
	harness.Eventually(t, func() error { return harness.Missing(annotations(), "uninstall") })
	harness.Check(t, command.Process.Signal(os.Interrupt))
	if command.Wait() == nil {
		t.Error("the interrupted command succeeded")
	}
	harness.Contains(t, printed.String(), "waiting for the server to stop writing")
	server.Start(t)
	expectWrites("after-an-interrupt")

	t.Log("an earlier run may have detached children already, so its annotation stays")
	cluster.Kubectl(t, "", "-n", harness.SystemNamespace, "annotate", "configmap/mlplane-store", "mlplane.io/uninstall=true")
	harness.MlplaneFails(t, uninstall...)
	harness.Contains(t, annotations(), "uninstall")
}

func TestCheckReportsTheWrongStoreOfAReinstallation(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: harness.WithoutControllers()})
	harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))
	server.Stop(t)
	cluster.Kubectl(t, "", "delete", "apiservices", "--selector=app.kubernetes.io/managed-by=mlplane")
	harness.Check(t, os.RemoveAll(server.DataDir))
	server.StartDirect(t)
	harness.Eventually(t, func() error {
		printed, _ := harness.TryMlplane(t, "check", "--kubeconfig", cluster.Kubeconfig)
		return harness.Missing(printed, "PROBLEM", "is paired with")
	})
}

func TestCommandsForAClusterRejectAStandaloneServer(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers()})
	for _, command := range [][]string{{"check"}, {"uninstall", "--no-export"}} {
		harness.Contains(t, harness.MlplaneFails(t, append(command, "--kubeconfig", server.Kubeconfig)...), server.URL, "standalone", "--context")
	}
}
