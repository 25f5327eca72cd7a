package simulation

import (
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

func (w *fixture) createEndpointByHand(name, config string) {
	w.t.Helper()
	_, err := w.externalClient().CreateEndpoint(ctx, &sdk.CreateEndpointInput{EndpointName: &name, EndpointConfigName: &config})
	w.check(err)
	w.run(transitionTime)
}

func (w *fixture) deploymentThatAdopts(endpoint string) *deployment {
	d := w.deployment("basic")
	d.Name, d.Spec.EndpointName, d.Spec.AdoptExisting = "adopter", endpoint, new(true)
	return d
}

func TestAdoptedEndpointOnAnotherObjectsConfigLeavesThatAlone(t *testing.T) {
	w := newFixture(t)
	first := w.createAndWaitReady(w.deployment("basic"))
	w.createEndpointByHand("second", first.Status.LiveEndpointConfigName)
	w.delete(w.createAndWaitReady(w.deploymentThatAdopts("second")))
	w.run(2 * transitionTime)
	// The numbers count models, endpoint configs and endpoints.
	w.expectResources(1, 1, 1)
	// The inventory lists the deployment's models and endpoint configs.
	for _, entry := range first.Status.Inventory {
		equal(w, w.aws.Tags(entry.ARN), w.aws.Tags(first.Status.EndpointARN))
	}
}

func TestWhatAnotherEndpointUsesIsNotDeleted(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	w.createEndpointByHand("second", d.Status.LiveEndpointConfigName)
	w.setImage(d, newImage)
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectResources(2, 2, 2)

	_, err := w.externalClient().DeleteEndpoint(ctx, &sdk.DeleteEndpointInput{EndpointName: new("second")})
	w.check(err)
	w.run(2 * transitionTime)
	w.expectResources(1, 1, 1)

	w.refresh(d)
	w.createConfigByHand("by-hand", func(c *sdk.CreateEndpointConfigInput) {
		c.ProductionVariants[0].ModelName = d.Status.ModelNames[0].Value
	})
	w.createEndpointByHand("third", "by-hand")
	w.delete(d)
	w.run(2 * transitionTime)
	w.expectGone(d)
	w.expectResources(1, 1, 1)
	equal(w, w.eventCount("Normal ResourceKept"), 1)
}

func (w *fixture) createConfigByHand(name string, edit func(*sdk.CreateEndpointConfigInput)) {
	w.t.Helper()
	config := &sdk.CreateEndpointConfigInput{EndpointConfigName: &name, ProductionVariants: []types.ProductionVariant{
		{VariantName: new("main"), ModelName: new("model"), InstanceType: "ml.m5.large", InitialInstanceCount: new(int32(1))},
	}}
	edit(config)
	_, err := w.externalClient().CreateEndpointConfig(ctx, config)
	w.check(err)
}

func TestAdoptionIsRejectedIfARolloutWouldDropASetting(t *testing.T) {
	for setting, edit := range map[string]func(*sdk.CreateEndpointConfigInput){
		"VpcConfig": func(c *sdk.CreateEndpointConfigInput) {
			c.VpcConfig = &types.VpcConfig{SecurityGroupIds: []string{"sg-1"}, Subnets: []string{"subnet-1"}}
		},
		"ProductionVariants[0].EnableSSMAccess": func(c *sdk.CreateEndpointConfigInput) { c.ProductionVariants[0].EnableSSMAccess = new(true) },
		"inference components":                  func(c *sdk.CreateEndpointConfigInput) { c.ProductionVariants[0].ModelName = nil },
	} {
		t.Run(setting, func(t *testing.T) {
			w := newFixture(t)
			// This creates an endpoint, its config and its model outside mlplane.
			w.foreignEndpoint("plain", "plain", "model")
			w.createConfigByHand("special", edit)
			w.createEndpointByHand("special", "special")
			d := w.deploymentThatAdopts("special")
			w.create(d)
			equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
			w.expect(d, "False", "UnsupportedConfiguration", setting)
		})
	}
}

func TestAdoptionKeepsMetricsConfigAndCapacity(t *testing.T) {
	w := newFixture(t)
	w.foreignEndpoint("plain", "plain", "model")
	w.createConfigByHand("special", func(c *sdk.CreateEndpointConfigInput) {
		c.MetricsConfig, c.ProductionVariants[0].InitialInstanceCount = &types.MetricsConfig{EnableEnhancedMetrics: new(true)}, new(int32(20))
	})
	w.createEndpointByHand("special", "special")
	d := w.createAndWaitReady(w.deploymentThatAdopts("special"))
	for _, version := range []string{"1", "2"} {
		w.setImage(d, newImage+version)
		w.run(2 * transitionTime)
		w.expect(d, "True", "InService")
		config, err := w.externalClient().DescribeEndpointConfig(ctx, &sdk.DescribeEndpointConfigInput{EndpointConfigName: &d.Status.LiveEndpointConfigName})
		w.check(err)
		equal(w, []any{*config.MetricsConfig.EnableEnhancedMetrics, *d.Status.ProductionVariants[0].CurrentInstanceCount}, []any{true, int64(20)})
	}
}

func TestNamesThatDifferOnlyInCaseConflict(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	var d *deployment
	var j *job
	for i, name := range []string{"churn", "Churn"} {
		d, j = w.deployment("basic"), w.job()
		d.Spec.EndpointName, j.Spec.HyperParameterTuningJobName = name, name
		d.Namespace, j.Namespace = []string{"first", "second"}[i], []string{"first", "second"}[i]
		w.create(d)
		w.create(j)
		w.run(2 * transitionTime)
	}
	w.expect(d, "False", "NameConflict", "letter case")
	w.expect(j, "False", "NameConflict", "letter case")
	w.delete(d)
	w.run(transitionTime)
	w.expectResources(1, 1, 1)
}

// loseEtcdData removes objects without running their finalizers, and changes the ID of the etcd data.
func (w *fixture) loseEtcdData(objects ...client.Object) {
	for _, obj := range objects {
		w.edit(obj, func() { obj.SetFinalizers(nil) })
		w.check(w.store.Delete(ctx, obj))
	}
	w.storeID += "-next"
	w.restart()
}

func TestResourcesAreFoundAndAdoptedAfterEtcdDataLoss(t *testing.T) {
	// withHost adds a Kubernetes cluster, whose ID (hostUID) goes into the tag v1.ClusterTag.
	w := newFixture(t).withHost()
	oldJob := w.job()
	w.create(oldJob)
	old := w.createAndWaitReady(w.deployment("autoscaled"))
	w.run(transitionTime)
	w.loseEtcdData(old, oldJob)
	endpoint, jobName := old.Status.EndpointName, oldJob.Status.SageMakerHyperParameterTuningJobName

	d, j := w.deployment("autoscaled"), w.job()
	w.create(d)
	w.create(j)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
	w.expect(d, "False", "PreviousResourceFound", "spec.endpointName to "+endpoint, "spec.adoptExisting")
	w.expect(j, "False", "PreviousResourceFound", "spec.hyperParameterTuningJobName to "+jobName, "spec.adoptExisting")

	w.edit(d, func() { d.Spec.EndpointName, d.Spec.AdoptExisting = endpoint, new(true) })
	w.edit(j, func() { j.Spec.HyperParameterTuningJobName, j.Spec.AdoptExisting = jobName, new(true) })
	w.run(transitionTime)
	w.expect(d, "True", "InService")
	w.expect(j, "True", "Completed")
	equal(w, []int{w.applied("CreateEndpoint"), w.applied("UpdateEndpoint"), w.applied("CreateHyperParameterTuningJob")}, []int{1, 0, 1})

	// A tuning job that is deleted and created again runs again.
	w.delete(j)
	w.delete(d)
	w.run(2 * transitionTime)
	w.expectResources(0, 0, 0)
	w.create(w.job())
	equal(w, w.writesDuring(func() { w.run(time.Minute) }), []string{"CreateHyperParameterTuningJob"})
}

func TestAnotherClustersResourcesOfTheSameNameAreIgnored(t *testing.T) {
	w := newFixture(t, "--sagemaker-cluster-id=other").withHost()
	theirJob := w.job()
	w.create(theirJob)
	theirs := w.createAndWaitReady(w.deployment("basic"))
	w.flags = nil
	w.loseEtcdData(theirs, theirJob)

	j := w.job()
	w.create(j)
	d := w.createAndWaitReady(w.deployment("basic"))
	equal(w, []int{w.applied("CreateEndpoint"), w.applied("CreateHyperParameterTuningJob")}, []int{2, 2})
	equal(w, []string{w.aws.Tags(theirs.Status.EndpointARN)[v1.ClusterTag], w.aws.Tags(d.Status.EndpointARN)[v1.ClusterTag]}, []string{"other", hostUID})
}

// The lookup searches AWS for a resource that an earlier object of the same name created.
func TestDeniedLookupWarnsOnceOnAFirstInstall(t *testing.T) {
	w := newFixture(t).withHost()
	w.aws.Intercept(func(call emulator.Call) (fault emulator.Fault) {
		if call.Action == "ListEndpoints" || call.Action == "ListHyperParameterTuningJobs" {
			fault.Error = emulator.Denial
		}
		return fault
	})
	d, j := w.deployment("basic"), w.job()
	j.Spec.TrainingJobDefinition.Environment = tokenFrom("hub")
	w.create(j)
	w.createAndWaitReady(d)
	w.setToken("late")
	w.run(4 * transitionTime)
	w.expect(j, "True", "Completed")
	equal(w, w.eventCount("Warning PreviousResourceUnknown"), 2)
}

func TestDeniedLookupStallsAfterEtcdDataLoss(t *testing.T) {
	for denied, permissions := range map[string][2]string{
		"List":     {"sagemaker:ListEndpoints", "sagemaker:ListHyperParameterTuningJobs"},
		"ListTags": {"sagemaker:ListTags", "sagemaker:ListTags"},
	} {
		t.Run(denied, func(t *testing.T) {
			w := newFixture(t).withHost()
			oldJob := w.job()
			w.create(oldJob)
			old := w.createAndWaitReady(w.deployment("basic"))
			// The controller restarts knowing that etcd may lack objects whose AWS resources still exist.
			w.storeRecovered = true
			w.loseEtcdData(old, oldJob)
			w.fail(denied, emulator.Denial)

			d, j := w.deployment("basic"), w.job()
			w.create(d)
			w.create(j)
			// The second round is after a restart.
			for range 2 {
				equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
				w.expect(d, "False", "PreviousResourceUnknown", permissions[0], "spec.endpointName")
				w.expect(j, "False", "PreviousResourceUnknown", permissions[1], "spec.hyperParameterTuningJobName")
				w.restart()
			}

			w.edit(j, func() { j.Spec.HyperParameterTuningJobName = "second" })
			equal(w, w.writesDuring(func() { w.run(time.Second) }), []string{"CreateHyperParameterTuningJob"})
			w.aws.Intercept(nil)
			w.run(transitionTime)
			w.expect(d, "False", "PreviousResourceFound")
		})
	}
}
