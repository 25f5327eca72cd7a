// Package sagemaker tests the SageMaker kinds on the real binary. The tests that need a fake clock are in the package simulation.
package sagemaker

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	utilruntime.Must(v1.AddToScheme(harness.Scheme))
	harness.Main(m)
}

const roles = `namespaces:
  "*": {}
  elsewhere: {role: "arn:aws:iam::222222222222:role/mlplane"}
  limited: {executionRoles: ["arn:aws:iam::123456789012:role/limited-*"]}`

// installation is the server aggregated into a kube-apiserver (the host), with an emulator of AWS.
type installation struct {
	*harness.Cluster
	server *harness.Server
	aws    *emulator.Emulator
	awsURL string
}

var installed = harness.PerPackage(func(t harness.T) installation {
	aws := emulator.New(clock.RealClock{}, 500*time.Millisecond)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	t.Cleanup(func() {
		for _, call := range aws.UnsafeCalls() {
			t.Errorf("unsafe call: %s", call)
		}
	})
	cluster := harness.StartCluster(t)
	return installation{cluster, harness.StartServer(t, harness.ServerOptions{
		Host: cluster, Env: []string{"AWS_ENDPOINT_URL=" + listener.URL},
		Args: []string{
			"--controllers=tuningjob,hostingdeployment", "--sagemaker-poll-interval=500ms", "--sagemaker-call-timeout=3s", "--sagemaker-qps=50",
			"--sagemaker-role-map=" + harness.Write(t, "roles.yaml", roles),
		},
	}), aws, listener.URL}
})

func manifest(t testing.TB, kind string, replacements ...string) string {
	return strings.NewReplacer(replacements...).Replace(harness.Read(t, harness.Path("artifacts", "examples", kind, "basic.yaml")))
}

// examples returns the basic examples, in a namespace.
func examples(t testing.TB, namespace string, replacements ...string) (*v1.HyperparameterTuningJob, *v1.HostingDeployment) {
	job, deployment := &v1.HyperparameterTuningJob{}, &v1.HostingDeployment{}
	harness.Check(t, yaml.UnmarshalStrict([]byte(manifest(t, "tuningjob", replacements...)), job))
	harness.Check(t, yaml.UnmarshalStrict([]byte(manifest(t, "hostingdeployment", replacements...)), deployment))
	job.Namespace, deployment.Namespace = namespace, namespace
	return job, deployment
}

// await waits for a reason in the Ready condition of the current generation. conditions points into obj.
func await(t testing.TB, access *harness.Access, obj client.Object, conditions *[]condition.Condition, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if err := access.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		if ready := condition.Find(*conditions, condition.Ready); ready.Reason != reason || ready.ObservedGeneration != obj.GetGeneration() {
			return fmt.Errorf("%s is %+v, want %s", obj.GetName(), ready, reason)
		}
		return nil
	})
}

func expectRejected(t *testing.T, access *harness.Access, namespace, manifest string, parts ...string) {
	t.Helper()
	printed, err := access.TryKubectl(t, manifest, "-n", namespace, "create", "-f", "-")
	if err == nil {
		t.Errorf("accepted: %s", printed)
	}
	harness.Contains(t, printed, parts...)
}
