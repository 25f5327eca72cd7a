package lifecycle_test

import (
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

func TestCommandsForAClusterRejectAStandaloneServer(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers()})
	for _, command := range [][]string{{"check"}, {"uninstall", "--no-export"}} {
		harness.Contains(t, harness.MlplaneFails(t, append(command, "--kubeconfig", server.Kubeconfig)...), server.URL, "standalone", "--context")
	}
}
