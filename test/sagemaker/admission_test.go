package sagemaker

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/harness"
)

const region = "  region: us-west-2\n"

func TestInvalidSpecsAreRejectedAtApply(t *testing.T) {
	// host is the package's shared Kubernetes cluster, with mlplane installed.
	host := installed()
	expectRejected(t, host.Access, "default", manifest(t, "tuningjob", `minValue: "3"`, "minValue: 3"), "integerParameterRanges[0].minValue", `"3"`)
	expectRejected(t, host.Access, "default", manifest(t, "hostingdeployment", "modelName: churn", "modelName: churn\n    initialVariantWeight: 0.5"),
		"spec.productionVariants[0].initialVariantWeight", "whole number")
	expectRejected(t, host.Access, "default", manifest(t, "hostingdeployment", "modelName: churn", "modelName: other", "us-west-2\n", "oregon\n"),
		"spec.productionVariants[0].modelName", "spec.region")
}

func TestServerFlagsAreEnforcedAtApply(t *testing.T) {
	host := installed()
	host.Kubectl(t, "", "create", "namespace", "limited")
	for kind, role := range map[string]string{"tuningjob": "spec.trainingJobDefinition.roleArn", "hostingdeployment": "spec.models[0].executionRoleArn"} {
		expectRejected(t, host.Access, "default", manifest(t, kind, region, region+"  sageMakerEndpoint: http://127.0.0.1:1\n"), "spec.sageMakerEndpoint", "--sagemaker-allow-endpoints")
		expectRejected(t, host.Access, "limited", manifest(t, kind), role, "role/limited-*")
	}
}

// Adoption makes an object the owner of an endpoint that already exists in AWS.
func TestAdoptionNeedsItsOwnVerb(t *testing.T) {
	host := installed()
	namespace := host.Namespace(t)
	grant := func(user string, verbs ...string) *harness.Access {
		harness.Check(t, host.Client.Create(ctx, &rbacv1.Role{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: user},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{v1.GroupName}, Resources: []string{"hostingdeployments"}, Verbs: verbs}},
		}))
		host.Kubectl(t, "", "-n", namespace, "create", "rolebinding", user, "--role", user, "--user", user)
		return host.As(t, user)
	}
	_, deployment := examples(t, namespace)
	deployment.Spec.EndpointName, deployment.Spec.AdoptExisting = "adopted", new(true)
	writer, adopter := grant("writer", "create"), grant("adopter", "create", "adopt")
	harness.Eventually(t, func() error { return adopter.Client.Create(ctx, deployment.DeepCopy(), client.DryRunAll) })
	err := writer.Client.Create(ctx, deployment, client.DryRunAll)
	if err == nil {
		t.Fatal("a user without the verb may adopt")
	}
	harness.Contains(t, err.Error(), "spec.adoptExisting", `"adopt"`)
}

// status.inventory lists the models and endpoint configs that the controller deletes with the object.
func TestOnlyTheServerWritesTheStatusFieldsThatControlDeletion(t *testing.T) {
	host := installed()
	job, deployment := examples(t, host.Namespace(t))
	harness.Check(t, host.Client.Create(ctx, job))
	harness.Check(t, host.Client.Create(ctx, deployment))
	await(t, host.Access, job, &job.Status.Conditions, "Completed")
	await(t, host.Access, deployment, &deployment.Status.Conditions, "InService")
	patch := func(object, status, shown string) string {
		return host.Kubectl(t, "", "-n", job.Namespace, "patch", object, "--subresource=status", "--type=merge", "-p", `{"status":`+status+`}`, "-o", "jsonpath="+shown)
	}
	harness.Contains(t, patch("hostingdeployment/churn", `{"endpointName":"other","inventory":[{"kind":"Model","name":"other"}]}`, "{.status.endpointName} {.status.inventory[0].name}"),
		deployment.Status.EndpointName+" "+deployment.Status.Inventory[0].Name, "Warning: status.endpointName", "Warning: status.inventory")
	harness.Contains(t, patch("hyperparametertuningjob/churn-search", `{"sageMakerHyperParameterTuningJobName":"other","aws":null}`, "{.status.sageMakerHyperParameterTuningJobName} {.status.aws.account}"),
		job.Status.SageMakerHyperParameterTuningJobName+" 123456789012", "Warning: status.aws")
}
