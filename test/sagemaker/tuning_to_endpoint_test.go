package sagemaker

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func tuningToEndpointExample(t *testing.T) string {
	return harness.Read(t, harness.Path("artifacts", "examples", "sagemaker", "search-to-endpoint.yaml"))
}

func TestOneManifestTunesAndServesTheBestModel(t *testing.T) {
	const token = "example-token"
	// host is the package's shared Kubernetes cluster, with mlplane (host.server) and an AWS emulator (host.aws).
	host := installed()
	namespace := host.Namespace(t)
	kubectl := func(stdin string, args ...string) string {
		return host.Kubectl(t, stdin, append([]string{"-n", namespace}, args...)...)
	}
	kubectl(tuningToEndpointExample(t), "apply", "--warnings-as-errors", "-f", "-")
	job, d := examples(t, namespace)
	await(t, host.Access, d, &d.Status.Conditions, "InService")
	await(t, host.Access, job, &job.Status.Conditions, "Completed")

	all := host.aws.Resources()
	container := all.Models[slices.IndexFunc(all.Models, func(m *sdk.DescribeModelOutput) bool { return *m.ModelName == *d.Status.ModelNames[0].Value })].PrimaryContainer
	expectEqual(t, *container.ModelDataUrl, job.Status.BestTrainingJob.ModelArtifact)
	expectEqual(t, container.Environment["FEATURE_STORE_TOKEN"], token)
	isAutoscaled := func() bool {
		return slices.ContainsFunc(host.aws.Resources().Targets, func(target *emulator.Target) bool {
			return strings.Contains(*target.ResourceId, d.Status.EndpointName) && *target.MaxCapacity == 4 && len(target.Policies) == 1
		})
	}
	if !isAutoscaled() {
		t.Error("the endpoint is not autoscaled")
	}
	harness.Contains(t, host.Plugin(t, "", "trials", "-n", namespace, job.Name, "-o", "wide"), "BILLABLE", "1s", *container.ModelDataUrl)
	harness.Contains(t, host.Plugin(t, "", "status", "-n", namespace, "hostingdeployment/churn"), "autoscales from 1 to 4", "best trial of churn-search")

	kubectl("", "patch", "secret/feature-store", "-p", `{"stringData": {"token": "rotated-`+token+`"}}`)
	kubectl("", "wait", "--for=condition=SecretsCurrent=False", "--timeout=2m", "hostingdeployment/churn")
	edited := strings.Replace(tuningToEndpointExample(t)[strings.LastIndex(tuningToEndpointExample(t), "---"):], "ml.m5.large", "ml.c5.large", 1)
	plan, _ := host.TryPlugin(t, edited, "plan", "-n", namespace, "-f", "-")
	harness.Contains(t, plan, "FEATURE_STORE_TOKEN: '***'", "DeregisterScalableTarget", "Instances of ml.c5.large: 0 -> 1 (+1)", "Instances of ml.m5.large: 1 -> 0 (-1)")
	kubectl(edited, "apply", "-f", "-")
	await(t, host.Access, d, &d.Status.Conditions, "InService")
	kubectl("", "wait", "--for=condition=SecretsCurrent", "--timeout=2m", "hostingdeployment/churn")

	for place, text := range map[string]string{
		"objects and Events": kubectl("", "get", "hostingdeployments,hyperparametertuningjobs,events", "-o", "yaml"), "plan": plan, "log": host.server.Log(),
	} {
		if strings.Contains(text, token) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(token))) {
			t.Errorf("the token is in the %s", place)
		}
	}
	harness.Contains(t, host.server.Log(), `"Called AWS" controller="hostingdeployment" object="`+namespace+`/churn"`, `action="PutScalingPolicy"`)
	harness.Contains(t, host.server.Kubectl(t, "", "get", "--raw", "/metrics"), `mlplane_aws_requests_total{action="RegisterScalableTarget",result="Success"}`)

	kubectl(tuningToEndpointExample(t), "delete", "--timeout=2m", "-f", "-")
	if isAutoscaled() {
		t.Error("the scalable target is left")
	}
}

func TestEveryChangeOfTheSpecNeedsThePermissionToGetItsSecrets(t *testing.T) {
	host := installed()
	_, d := examples(t, host.Namespace(t))
	create := func(args ...string) { host.Kubectl(t, "", append([]string{"-n", d.Namespace, "create"}, args...)...) }
	create("role", "reader", "--verb=get", "--resource=secrets", "--resource-name=hub")
	create("role", "writer", "--verb=create,get,patch", "--resource=hostingdeployments")
	create("rolebinding", "reader", "--role=reader", "--user=both")
	create("rolebinding", "writer", "--role=writer", "--user=both", "--user=writer")
	d.Spec.Models[0].Containers[0].Environment = []v1.KeyValuePair{{Name: "TOKEN", ValueFrom: &v1.ValueSource{SecretKeyRef: &v1.SecretKeySelector{Name: "hub", Key: "token"}}}}
	both, writer := host.As(t, "both"), host.As(t, "writer")
	harness.Eventually(t, func() error { return both.Client.Create(ctx, d.DeepCopy()) })

	const forbidden = "secretKeyRef.name: Forbidden: every change of the spec needs the permission to get the Secret hub"
	patch := func(as *harness.Access, patch string) string {
		printed, _ := as.TryKubectl(t, "", "-n", d.Namespace, "patch", "hostingdeployment/churn", "--type=merge", "-p", patch)
		return printed
	}
	harness.Contains(t, patch(writer, `{"spec": {"redeploy": "now"}}`), forbidden)
	harness.Contains(t, patch(writer, `{"metadata": {"labels": {"a": "b"}}}`), "patched")
	harness.Contains(t, patch(both, `{"spec": {"redeploy": "now"}}`), "patched")

	d.Name, d.Spec.Models[0].Containers[0].ModelDataURL = "second", ""
	d.Spec.Models[0].Containers[0].ModelDataFrom = &v1.ModelDataFrom{TuningJobRef: &v1.TuningJobReference{Name: "search"}}
	harness.Contains(t, fmt.Sprint(writer.Client.Create(ctx, d, client.DryRunAll)), forbidden, "needs the permission to get the HyperparameterTuningJob search")
}

func TestPluginStopsATuningJobAndKeepsItsTrials(t *testing.T) {
	host := installed()
	job, _ := examples(t, host.Namespace(t), "maxNumberOfTrainingJobs: 4", "maxNumberOfTrainingJobs: 750")
	harness.Check(t, host.Client.Create(ctx, job))
	host.Kubectl(t, "", "-n", job.Namespace, "wait", "--for=jsonpath={.status.bestTrainingJob}", "--timeout=2m", "hyperparametertuningjob/"+job.Name)
	stop := []string{"stop", "-n", job.Namespace, "hyperparametertuningjob/" + job.Name}
	harness.Contains(t, host.Plugin(t, "", stop...), "will be stopped")
	await(t, host.Access, job, &job.Status.Conditions, "Stopped")
	harness.Contains(t, host.Plugin(t, "", stop...), "has already finished")
	harness.Contains(t, host.Plugin(t, "", "trials", "-n", job.Namespace, job.Name), job.Status.BestTrainingJob.TrainingJobName)
}
