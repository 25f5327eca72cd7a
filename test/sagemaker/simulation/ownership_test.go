package simulation

import (
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// foreignEndpoint creates the basic example's model, config and endpoint outside mlplane, so without an owner tag.
func (w *fixture) foreignEndpoint(name, config, model string) {
	w.t.Helper()
	aws, spec := w.externalClient(), w.deployment("basic").Spec.Models[0]
	container := spec.Containers[0]
	_, err := aws.CreateModel(ctx, &sdk.CreateModelInput{ModelName: &model, ExecutionRoleArn: &spec.ExecutionRoleARN, PrimaryContainer: &types.ContainerDefinition{
		ContainerHostname: &container.ContainerHostname, Image: &container.Image, ModelDataUrl: &container.ModelDataURL, Mode: types.ContainerModeSingleModel,
	}})
	w.check(err)
	_, err = aws.CreateEndpointConfig(ctx, &sdk.CreateEndpointConfigInput{EndpointConfigName: &config, ProductionVariants: []types.ProductionVariant{
		{VariantName: new("main"), ModelName: &model, InstanceType: "ml.m5.large", InitialInstanceCount: new(int32(1))},
	}})
	w.check(err)
	_, err = aws.CreateEndpoint(ctx, &sdk.CreateEndpointInput{EndpointName: &name, EndpointConfigName: &config})
	w.check(err)
}

func withoutTagging(actions []string) []string {
	return slices.DeleteFunc(actions, func(action string) bool { return action == "AddTags" })
}

func TestNameClashIsReportedAndHarmless(t *testing.T) {
	w := newFixture(t)
	first, second, firstJob, secondJob := w.deployment("basic"), w.deployment("basic"), w.job(), w.job()
	first.Spec.EndpointName, second.Spec.EndpointName, second.Namespace = "shared", "shared", "other"
	firstJob.Spec.HyperParameterTuningJobName, secondJob.Spec.HyperParameterTuningJobName, secondJob.Namespace = "shared", "shared", "other"
	w.createAndWaitReady(first)
	w.create(firstJob)
	w.run(time.Second)
	writes := w.writesDuring(func() {
		w.create(second)
		w.create(secondJob)
		w.run(time.Minute)
		w.expect(second, "False", "NameConflict", "default/churn")
		w.expect(secondJob, "False", "NameConflict", "default/churn-search")

		w.edit(second, func() { second.Spec.AdoptExisting = new(true) })
		w.run(time.Second)
		w.expect(second, "False", "NameConflict", "default/churn")
		w.delete(second)
		w.delete(secondJob)
		w.run(time.Second)
	})
	equal(w, writes, nil)
	w.expectGone(second)
	w.expectGone(secondJob)
	w.expect(first, "True", "InService")
}

func TestAdoptionKeepsManuallyCreatedConfigsAndModels(t *testing.T) {
	w := newFixture(t)
	// The names look generated, which must not make them count as owned.
	config := "legacy-" + strings.Repeat("ab", 16)
	w.foreignEndpoint("legacy", config, config)
	d := w.deployment("basic")
	d.Spec.EndpointName = "legacy"
	w.create(d)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
	w.expect(d, "False", "NameConflict", "spec.adoptExisting")

	w.edit(d, func() { d.Spec.AdoptExisting = new(true) })
	equal(w, withoutTagging(w.writesDuring(func() { w.run(transitionTime) })), nil)
	w.expect(d, "True", "InService")
	equal(w, d.Status.EndpointConfigName, config)

	w.setImage(d, newImage)
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.delete(d)
	w.run(2 * transitionTime)
	// The numbers count models, endpoint configs and endpoints.
	w.expectResources(1, 1, 0)
	equal(w, w.aws.Tags(*w.aws.Resources().Models[0].ModelArn), nil)
}

func TestRetainedResourcesAreAdoptedByANewObject(t *testing.T) {
	w := newFixture(t)
	first, second := w.deployment("canary"), w.deployment("canary")
	first.Spec.DeletionPolicy, second.Spec.AdoptExisting = v1.DeletionPolicyRetain, new(true)
	w.delete(w.createAndWaitReady(first))
	w.run(time.Second)
	equal(w, withoutTagging(w.writesDuring(func() { w.createAndWaitReady(second) })), nil)
	w.delete(second)
	w.run(2 * transitionTime)
	w.expectResources(0, 0, 0)
}

// A migrated object was copied, with its status, from the CRD that mlplane replaces.
func TestMigratedDeploymentChangesNothing(t *testing.T) {
	w := newFixture(t)
	suffix := "-" + strings.Repeat("ab", 16)
	w.foreignEndpoint("churn"+suffix, "churn-1"+suffix, "churn-model"+suffix)
	d := w.deployment("basic")
	d.Finalizers = []string{v1.Finalizer}
	d.Status.EndpointName, d.Status.EndpointStatus, d.Status.EndpointConfigName = "churn"+suffix, "InService", "churn-1"+suffix
	d.Status.ModelNames = []v1.KeyValuePair{{Name: "churn", Value: new("churn-model" + suffix)}}
	equal(w, withoutTagging(w.writesDuring(func() { w.createAndWaitReady(d) })), nil)
	equal(w, d.Status.ModelNames, []v1.KeyValuePair{{Name: "churn", Value: new("churn-model" + suffix)}})

	w.delete(d)
	equal(w, w.writesDuring(func() { w.run(2 * transitionTime) }), deletionInOrder)
}

func TestMigratedOrExportedJobIsNeverStarted(t *testing.T) {
	w := newFixture(t)
	finished, exported := w.job(), w.job()
	finished.Status.SageMakerHyperParameterTuningJobName, finished.Status.HyperParameterTuningJobStatus = "finished", "Completed"
	exported.Name, exported.Spec.HyperParameterTuningJobName, exported.Spec.AdoptExisting = "exported", "exported", new(true)
	w.create(finished)
	w.create(exported)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
	w.expect(finished, "True", "Completed")
	w.expect(exported, "False", "JobNotFound")
}

func TestEndpointWithANewOwnerIsNotChanged(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	_, err := w.externalClient().AddTags(ctx, &sdk.AddTagsInput{
		ResourceArn: &d.Status.EndpointARN, Tags: []types.Tag{{Key: new(v1.OwnerTag), Value: new("another/cluster/uid")}},
	})
	w.check(err)
	writes := w.writesDuring(func() {
		w.setImage(d, newImage)
		w.run(transitionTime)
		w.expect(d, "False", "NameConflict")
		w.delete(d)
		w.run(transitionTime)
	})
	equal(w, writes, nil)
	w.expectGone(d)
}

func TestSecondMigratedObjectForAnEndpointDeletesNothing(t *testing.T) {
	w := newFixture(t)
	suffix := "-" + strings.Repeat("ab", 16)
	w.foreignEndpoint("shared", "config"+suffix, "model"+suffix)
	first := w.deployment("basic")
	first.Status.EndpointName, first.Status.EndpointConfigName = "shared", "config"+suffix
	second := first.DeepCopy()
	second.Name = "second"
	w.createAndWaitReady(first)
	w.create(second)
	w.run(time.Second)
	w.expect(second, "False", "NameConflict")
	w.delete(second)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
	w.expectGone(second)
}
