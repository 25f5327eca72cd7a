package sagemaker

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// The host is the Kubernetes cluster whose kube-apiserver proxies to mlplane.
func TestExamplesThroughTheHost(t *testing.T) {
	host := installed()
	namespace := host.Namespace(t)
	kubectl := func(stdin string, args ...string) string {
		return host.Kubectl(t, stdin, append([]string{"-n", namespace}, args...)...)
	}
	kubectl(manifest(t, "tuningjob")+"---\n"+manifest(t, "hostingdeployment"), "apply", "-f", "-")
	kubectl("", "wait", "--for=condition=Ready", "--timeout=2m", "hyperparametertuningjob/churn-search", "hostingdeployment/churn")
	harness.Contains(t, kubectl("", "get", "hyperparametertuningjobs,hostingdeployments", "-o", "wide"),
		"BEST-TRAINING-JOB", "Completed", "0.9318", "SAGEMAKER-ENDPOINT-NAME", "InService")

	board := strings.Split(kubectl("", "get", "hyperparametertuningjob/churn-search", "--subresource=trials"), "\n")
	harness.Contains(t, board[1], "1 ", "-002", "Completed", "0.9318", "eta=0.4559,max_depth=5")
	harness.Contains(t, kubectl("", "get", "--raw", "/apis/sagemaker.aws.amazon.com/v1/namespaces/"+namespace+"/hyperparametertuningjobs/churn-search/trials?limit=1&continue=1"),
		`"rank":2`, `"continue":"2"`, `"remainingItemCount":2`)

	kubectl(manifest(t, "hostingdeployment", "1.7-1", "broken"), "apply", "-f", "-")
	_, deployment := examples(t, namespace)
	await(t, host.Access, deployment, &deployment.Status.Conditions, "RolloutFailed")
	harness.Eventually(t, func() error {
		if events := kubectl("", "get", "events"); !strings.Contains(events, "RolloutFailed") || !strings.Contains(events, "Started") {
			return fmt.Errorf("events: %s", events)
		}
		return nil
	})

	kubectl("", "delete", "--timeout=2m", "hyperparametertuningjob/churn-search", "hostingdeployment/churn")
	// The inventory lists the deployment's models and endpoint configs. Tags is nil for a deleted resource.
	for _, entry := range deployment.Status.Inventory {
		if host.aws.Tags(entry.ARN) != nil {
			t.Errorf("%s is left", entry.ARN)
		}
	}
	if denied := host.server.ForbiddenRequests(); len(denied) > 0 {
		t.Errorf("the host denied the server: %q", denied)
	}
}

func TestStuckCallDelaysNoOtherObject(t *testing.T) {
	host := installed()
	host.aws.Intercept(func(call emulator.Call) emulator.Fault { return emulator.Fault{Hang: call.Name == "stuck"} })
	defer host.aws.Intercept(nil)
	stuck, _ := examples(t, host.Namespace(t))
	other := stuck.DeepCopy()
	stuck.Name, stuck.Spec.HyperParameterTuningJobName = "stuck", "stuck"
	harness.Check(t, host.Client.Create(ctx, stuck))
	harness.Check(t, host.Client.Create(ctx, other))
	await(t, host.Access, other, &other.Status.Conditions, "Completed")
	await(t, host.Access, stuck, &stuck.Status.Conditions, "Timeout")
}

func TestNamespaceDeletionStopsARunningJob(t *testing.T) {
	host := installed()
	job, _ := examples(t, host.Namespace(t), "maxNumberOfTrainingJobs: 4", "maxNumberOfTrainingJobs: 25000", "maxParallelTrainingJobs: 2", "maxParallelTrainingJobs: 25")
	harness.Check(t, host.Client.Create(ctx, job))
	await(t, host.Access, job, &job.Status.Conditions, "InProgress")
	host.Kubectl(t, "", "delete", "namespace", job.Namespace, "--timeout=2m")
	if !slices.ContainsFunc(host.aws.Resources().Jobs, func(other *sdk.DescribeHyperParameterTuningJobOutput) bool {
		return *other.HyperParameterTuningJobArn == job.Status.HyperParameterTuningJobARN && other.HyperParameterTuningJobStatus == "Stopped"
	}) {
		t.Error("the job was not stopped")
	}
}

func TestExportedObjectAdoptsItsEndpoint(t *testing.T) {
	host := installed()
	_, deployment := examples(t, host.Namespace(t))
	deployment.Spec.DeletionPolicy = "Retain"
	harness.Check(t, host.Client.Create(ctx, deployment))
	await(t, host.Access, deployment, &deployment.Status.Conditions, "InService")
	name := deployment.Status.EndpointName
	export := host.Kubectl(t, "", "-n", deployment.Namespace, "get", "hostingdeployment/churn", "-o", "yaml")
	host.Kubectl(t, export, "delete", "-f", "-")

	earlier := len(host.aws.Calls())
	harness.Contains(t, host.Kubectl(t, export, "create", "-f", "-"), "Warning: spec.adoptExisting", name)
	await(t, host.Access, deployment, &deployment.Status.Conditions, "InService")
	for _, call := range host.aws.Calls()[earlier:] {
		if call.IsWrite() && call.Action != "AddTags" && strings.HasPrefix(call.Name, "churn-") {
			t.Errorf("%s %s", call.Action, call.Name)
		}
	}
	if deployment.Status.EndpointName != name {
		t.Errorf("the endpoint is %s, was %s", deployment.Status.EndpointName, name)
	}
}
