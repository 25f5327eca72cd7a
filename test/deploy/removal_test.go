package deploy

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// A GitOps prune deletes the rendered objects and runs no hook. Argo CD deletes in the foreground.
func TestRemovalLeavesNoAPIServiceAndDeletesNoData(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	aws := emulator.New(clock.RealClock{}, time.Millisecond)
	endpoint := httptest.NewServer(aws)
	t.Cleanup(endpoint.Close)
	namespace, dataDir := cluster.Namespace(t), t.TempDir()
	// No pod runs here, so a server outside the cluster replaces the chart's, with the chart's ServiceAccount.
	install := func() *harness.Server {
		helm(t, "upgrade", "--install", "mlplane", chart, "--kubeconfig", cluster.Kubeconfig, "--take-ownership", "--force-conflicts")
		cluster.Kubectl(t, "", "delete", "service/mlplane", "--namespace", harness.SystemNamespace)
		account := cluster.ServiceAccount(t, harness.SystemNamespace, "mlplane")
		server := harness.NewServer(t, harness.ServerOptions{
			Host: cluster, Env: []string{"AWS_ENDPOINT_URL=" + endpoint.URL}, Args: []string{"--kubeconfig", account.Kubeconfig, "--data-dir", dataDir},
		})
		server.DataDir = dataDir
		server.Start(t)
		return server
	}
	// Each call has a new discovery cache, because the API groups come and go.
	get := func(args ...string) string {
		return harness.NewAccess(t, cluster.Kubeconfig).Kubectl(t, "", append([]string{"get", "--no-headers", "--output=custom-columns=:.metadata.name,:.metadata.uid,:.metadata.deletionTimestamp"}, args...)...)
	}
	data := func() string {
		return get("pods", "--namespace", namespace) + get("pvc", "--namespace", harness.SystemNamespace) + fmt.Sprintln(len(aws.Resources().Endpoints), "endpoints")
	}

	server := install()
	// A foreground deletion ends only once the garbage collector watches the kind. docs/install.md describes the risk before that.
	harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "first"))
	harness.NewAccess(t, cluster.Kubeconfig).Kubectl(t, "", "delete", "mpijob/first", "--cascade=foreground", "--timeout=2m")
	harness.Check(t, cluster.Client.Create(t.Context(), harness.MPIJob.Example(t, namespace, "train")))
	harness.Check(t, cluster.Client.Create(t.Context(), harness.HostingDeployment.Example(t, namespace, "churn")))
	harness.Eventually(t, func() error {
		return harness.Missing(data(), "train-launcher", "train-worker-2", "data-mlplane-0", "data-mlplane-2", "1 endpoints")
	})
	before, objects := data(), get("ml", "--namespace", namespace)

	for _, remove := range []func(){
		func() { helm(t, "uninstall", "mlplane", "--kubeconfig", cluster.Kubeconfig) },
		func() { cluster.Kubectl(t, render(t), "delete", "--cascade=foreground", "--timeout=2m", "-f", "-") },
	} {
		// The server still runs while its permissions go, as a pod does in its grace period.
		remove()
		server.Kill()
		harness.Eventually(t, func() error {
			if left := get("apiservices"); strings.Contains(left, "kubeflow.org") || strings.Contains(left, "sagemaker") {
				return fmt.Errorf("APIServices are left:\n%s", left)
			}
			return nil
		})
		cluster.Kubectl(t, "", "delete", "namespace", cluster.Namespace(t), "--timeout=2m")
		if after := data(); after != before {
			t.Fatalf("before the removal:\n%s\nafter:\n%s", before, after)
		}
		server = install()
		harness.Eventually(t, func() error {
			printed, _ := harness.NewAccess(t, cluster.Kubeconfig).TryKubectl(t, "", "get", "ml", "--namespace", namespace, "--output=jsonpath={..uid}")
			return harness.Missing(printed, strings.Fields(objects)[1], strings.Fields(objects)[4])
		})
	}
}
