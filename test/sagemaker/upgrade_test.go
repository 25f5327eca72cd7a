//go:build slow

package sagemaker

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func TestUpgradeFromTheFirstReleaseWritesOnlyTags(t *testing.T) {
	aws := emulator.New(clock.RealClock{}, 500*time.Millisecond)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	host := harness.StartCluster(t)
	server := harness.NewServer(t, harness.ServerOptions{
		Host: host, Env: []string{"AWS_ENDPOINT_URL=" + listener.URL},
		Args: []string{"--controllers=tuningjob,hostingdeployment", "--sagemaker-poll-interval=500ms", "--sagemaker-qps=50"},
	})
	current := server.Process
	// This is the binary of the first release, commit c774b7c.
	server.Process = harness.NewProcess(t, harness.Tool(t, "mlplane-c774b7c"), current.Args...)
	server.Env = current.Env
	server.Start(t)

	type spec = v1.HostingDeploymentSpec
	capture := func(enable *bool) func(*spec) { return func(s *spec) { s.DataCaptureConfig.EnableCapture = enable } }
	image := func(s *spec) { s.Models[0].Containers[0].Image = "registry.example/model:broken" }
	count := func(n int64) func(*spec) { return func(s *spec) { s.ProductionVariants[0].InitialInstanceCount = &n } }
	// before and after are the reasons of the Ready condition before and after the upgrade.
	cases := []struct {
		example       string
		create, edit  func(*spec)
		before, after string
	}{
		{"canary", nil, count(6), "InService", "InService"},
		{"serverless", nil, nil, "InService", "InService"},
		{"shadow", capture(nil), nil, "InService", "InService"},
		{"shadow", capture(new(true)), nil, "InService", "InService"},
		{"shadow", capture(new(false)), nil, "InService", "InService"},
		// The first release ignored this edit.
		{"shadow", capture(nil), capture(new(false)), "InService", "Drifted"},
		{"basic", nil, image, "RolloutFailed", "RolloutFailed"},
		{"basic", nil, count(emulator.MaxInstances + 1), "RolloutFailed", "RolloutFailed"},
		{"basic", image, nil, "EndpointFailed", "EndpointFailed"},
	}
	job, _ := examples(t, "default")
	harness.Check(t, host.Client.Create(ctx, job))
	deployments := make([]v1.HostingDeployment, len(cases))
	for i, c := range cases {
		d := &deployments[i]
		harness.Check(t, yaml.UnmarshalStrict([]byte(harness.Read(t, harness.Path("artifacts", "examples", "hostingdeployment", c.example+".yaml"))), d))
		if d.Namespace, d.Name, d.Spec.EndpointName = "default", fmt.Sprint(c.example, i), ""; c.create != nil {
			c.create(&d.Spec)
		}
		harness.Check(t, host.Client.Create(ctx, d))
		if c.edit != nil {
			await(t, host.Access, d, &d.Status.Conditions, "InService")
			before := d.DeepCopy()
			c.edit(&d.Spec)
			harness.Check(t, host.Client.Patch(ctx, d, client.MergeFrom(before)))
		}
		await(t, host.Access, d, &d.Status.Conditions, c.before)
	}
	await(t, host.Access, job, &job.Status.Conditions, "Completed")

	server.Stop(t)
	earlier := len(aws.Calls())
	server.Process = current
	server.Start(t)
	for i, c := range cases {
		// status.aws.version is the format of the controller's records. It is 1 once they have been migrated.
		host.Kubectl(t, "", "wait", "--for=jsonpath={.status.aws.version}=1", "--timeout=2m", "hostingdeployment/"+deployments[i].Name)
		await(t, host.Access, &deployments[i], &deployments[i].Status.Conditions, c.after)
		plan, err := tryPlan(host.Access, client.ObjectKeyFromObject(&deployments[i]), nil)
		harness.Check(t, err)
		for _, call := range plan.Calls {
			if call.Action != "AddTags" {
				t.Errorf("%s is planned for %s", call.Action, deployments[i].Name)
			}
		}
	}
	host.Kubectl(t, "", "wait", "--for=jsonpath={.status.aws.cluster}", "--timeout=2m", "hyperparametertuningjob/"+job.Name, "hostingdeployment/canary0")
	for _, call := range aws.Calls()[earlier:] {
		if call.IsWrite() && call.Action != "AddTags" {
			t.Errorf("the upgrade called %s for %s", call.Action, call.Name)
		}
	}
}
