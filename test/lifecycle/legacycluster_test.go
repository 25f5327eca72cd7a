package lifecycle_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// What the old SageMaker operator uses. Its names end in the UID of one of its child objects.
const (
	oldFinalizer = "sagemaker-operator-finalizer"
	oldModel     = "churn-1-0a1b2c3d4e5f60718293a4-11111111222233334444555555555555"
	oldConfig    = "churn-1-0a1b2c3d4e5f60718293a4-66666666777788889999000000000000"
)

// legacyCluster is a cluster as the old operators leave it when they are stopped.
type legacyCluster struct {
	*harness.Cluster
	crds []*apiextensionsv1.CustomResourceDefinition
	// objects are those to migrate to mlplane, as they were under their CRDs.
	objects []*unstructured.Unstructured
	// children are the objects that must keep their UIDs.
	children []client.Object

	job, deployment, kfDef *unstructured.Unstructured
	aws                    *emulator.Emulator
	awsURL                 string
	// callsBefore counts the calls to AWS that the setup made.
	callsBefore int
}

func newLegacyCluster(t *testing.T) *legacyCluster {
	c := &legacyCluster{Cluster: harness.StartCluster(t), aws: emulator.New(clock.RealClock{}, time.Millisecond)}
	service := httptest.NewServer(c.aws)
	t.Cleanup(service.Close)
	c.awsURL = service.URL
	return c
}

func (c *legacyCluster) serverOptions() harness.ServerOptions {
	return harness.ServerOptions{
		Host: c.Cluster, Env: []string{"AWS_ENDPOINT_URL=" + c.awsURL},
		Args: []string{"--adopt-crds", "--source-allow", "127.0.0.1"},
	}
}

// installCRD installs the real CRD if it is available, and otherwise a schemaless one with the same versions.
func (c *legacyCluster) installCRD(t *testing.T, file string, kind harness.Kind, versions ...string) {
	crd := harness.NewCRD(kind.Group, kind.Kind, append(versions, kind.Version)...)
	if file != "" && useUpstreamCRDs {
		crd = harness.ReadCRD(t, harness.Shared(t, "schemas", file))
	}
	c.crds = append(c.crds, c.InstallCRD(t, crd))
}

// add creates an object, and writes its status as an operator does.
func (c *legacyCluster) add(t *testing.T, object *unstructured.Unstructured, status string) *unstructured.Unstructured {
	harness.Create(t, c.Access, object)
	harness.Check(t, c.Client.Status().Patch(ctx, object,
		client.RawPatch("application/merge-patch+json", []byte(`{"status":`+status+`}`)), client.FieldOwner("old-operator")))
	c.objects = append(c.objects, object)
	return object
}

func (c *legacyCluster) addChild(t *testing.T, child client.Object) {
	harness.Check(t, c.Client.Create(ctx, child))
	c.children = append(c.children, child)
}

// addRunningJob creates a job with the children that mpi-operator would create, and an invalid job that its CRD accepted.
func (c *legacyCluster) addRunningJob(t *testing.T) {
	c.job = c.add(t, harness.MPIJob.Example(t, "default", "train"), `{"startTime": "2026-01-01T00:00:00Z", "conditions": [
		{"type": "Created", "status": "True", "reason": "MPIJobCreated"}, {"type": "Running", "status": "True", "reason": "MPIJobRunning"}]}`)
	labelled := func(name string, labels map[string]string) metav1.ObjectMeta {
		meta := ownedBy(c.job, name)
		meta.Labels = labels
		return meta
	}
	app := map[string]string{"app": "train"}
	ofRole := func(role string) map[string]string {
		const prefix = "training.kubeflow.org/"
		return map[string]string{prefix + "operator-name": "mpi-operator", prefix + "job-name": "train", prefix + "job-role": role}
	}
	c.addChild(t, &corev1.Service{ObjectMeta: labelled("train", app), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: ofRole("worker")}})
	c.addChild(t, &corev1.ConfigMap{ObjectMeta: labelled("train-config", app), Data: map[string]string{"hostfile": ""}})
	c.addChild(t, &corev1.Secret{
		ObjectMeta: labelled("train-ssh", app), Type: corev1.SecretTypeSSHAuth,
		StringData: map[string]string{"ssh-privatekey": "old-private", "ssh-publickey": "old-public"},
	})
	for i := range 3 {
		c.addChild(t, &corev1.Pod{ObjectMeta: labelled(fmt.Sprint("train-worker-", i), ofRole("worker")), Spec: podSpec})
	}
	c.addChild(t, &batchv1.Job{ObjectMeta: labelled("train-launcher", app), Spec: batchv1.JobSpec{
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: ofRole("launcher")}, Spec: podSpec},
	}})
	var pods corev1.PodList
	harness.Eventually(t, func() error {
		harness.Check(t, c.Client.List(ctx, &pods, client.HasLabels{"training.kubeflow.org/job-name"}))
		return harness.Missing(fmt.Sprint(len(pods.Items), " pods"), "4 pods")
	})
	for _, pod := range pods.Items {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		harness.Check(t, c.Client.Status().Update(ctx, &pod))
		c.children = append(c.children, &pod)
	}

	broken := harness.MPIJob.Named("default", "no.containers")
	broken.Object["spec"] = map[string]any{"mpiReplicaSpecs": map[string]any{"Launcher": map[string]any{}}}
	c.add(t, broken, "{}")
}

// addStatefulWorkers gives the running job a child as the v1alpha2 operator made it.
func (c *legacyCluster) addStatefulWorkers(t *testing.T) *appsv1.StatefulSet {
	role := map[string]string{"mpi_role_type": "worker"}
	workers := &appsv1.StatefulSet{ObjectMeta: ownedBy(c.job, "train-worker"), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: role},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: role}, Spec: corev1.PodSpec{Containers: podSpec.Containers}},
	}}
	harness.Check(t, c.Client.Create(ctx, workers))
	return workers
}

// sibling returns one of the old SageMaker operator's other kinds, which mlplane does not serve.
func sibling(kind string) harness.Kind {
	other := harness.HostingDeployment
	other.Kind = kind
	return other
}

// addEndpoint makes an InService endpoint under the old operator's names, with the children that it keeps for itself.
func (c *legacyCluster) addEndpoint(t *testing.T) {
	c.installCRD(t, "hostingdeployments.yaml", harness.HostingDeployment)
	c.installCRD(t, "hyperparametertuningjobs.yaml", harness.TuningJob)
	c.installCRD(t, "", sibling("Model"))
	c.installCRD(t, "", sibling("TrainingJob"))

	aws := sagemaker.New(sagemaker.Options{
		Region: "us-west-2", BaseEndpoint: &c.awsURL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
	_, err := aws.CreateModel(ctx, &sagemaker.CreateModelInput{
		ModelName: new(oldModel), ExecutionRoleArn: new("arn:aws:iam::123456789012:role/sagemaker-execution"),
		PrimaryContainer: &types.ContainerDefinition{
			ContainerHostname: new("xgboost"), ModelDataUrl: new("s3://example-bucket/churn/model.tar.gz"),
			Image: new("246618743249.dkr.ecr.us-west-2.amazonaws.com/sagemaker-xgboost:1.7-1"), Mode: types.ContainerModeSingleModel,
		},
	})
	harness.Check(t, err)
	_, err = aws.CreateEndpointConfig(ctx, &sagemaker.CreateEndpointConfigInput{
		EndpointConfigName: new(oldConfig), ProductionVariants: []types.ProductionVariant{{
			VariantName: new("main"), ModelName: new(oldModel), InstanceType: "ml.m5.large", InitialInstanceCount: new(int32(1)),
		}},
	})
	harness.Check(t, err)
	_, err = aws.CreateEndpoint(ctx, &sagemaker.CreateEndpointInput{EndpointName: new("old-endpoint"), EndpointConfigName: new(oldConfig)})
	harness.Check(t, err)
	c.callsBefore = len(c.aws.Calls())

	c.deployment = harness.HostingDeployment.Example(t, "default", "churn")
	c.deployment.SetFinalizers([]string{oldFinalizer})
	c.add(t, c.deployment, `{"endpointStatus": "InService", "endpointName": "old-endpoint", "endpointConfigName": "`+oldConfig+`",
		"modelNames": [{"name": "churn", "value": "`+oldModel+`"}]}`)
	finished := harness.TuningJob.Example(t, "default", "tuned")
	finished.SetFinalizers([]string{oldFinalizer})
	c.add(t, finished, `{"hyperParameterTuningJobStatus": "Completed", "sageMakerHyperParameterTuningJobName": "old-tuning"}`)

	model, trial := sibling("Model").Named("default", "churn-1"), sibling("TrainingJob").Named("default", "trial-1")
	model.SetLabels(map[string]string{"owner_HostingDeployment_name": "churn"})
	model.SetFinalizers([]string{oldFinalizer})
	trial.SetFinalizers([]string{oldFinalizer, "sagemaker-operator-hpo-trainingjob"})
	harness.Create(t, c.Access, model)
	harness.Create(t, c.Access, trial)
}

// addKfDef applies the example's manifests as kfctl does.
func (c *legacyCluster) addKfDef(t *testing.T) {
	c.installCRD(t, "kfdefs.yaml", harness.KfDef)
	examples, served := harness.Path("artifacts", "examples", "kfdef"), t.TempDir()
	tar(t, "-C", examples, "-czf", served+"/manifests.tar.gz", "manifests")
	source := httptest.NewServer(http.FileServer(http.Dir(served)))
	t.Cleanup(source.Close)

	c.Kubectl(t, "", "create", "namespace", "platform")
	c.Kubectl(t, "", "-n", "platform", "apply", "-k", examples+"/manifests/greeter/base")
	c.Kubectl(t, "", "-n", "platform", "annotate", "deployments", "--all", "kfctl.kubeflow.io/kfdef-instance=greeter.platform")
	applied := &appsv1.Deployment{}
	harness.Check(t, c.Client.Get(ctx, client.ObjectKey{Namespace: "platform", Name: "greeter"}, applied))
	var pods corev1.PodList
	harness.Eventually(t, func() error {
		harness.Check(t, c.Client.List(ctx, &pods, client.InNamespace("platform")))
		return harness.Missing(fmt.Sprint(len(pods.Items), " pods"), "1 pods")
	})
	c.children = append(c.children, applied, &pods.Items[0])

	c.kfDef = harness.KfDef.Named("platform", "greeter")
	c.kfDef.SetFinalizers([]string{"kfdef-finalizer.kfdef.apps.kubeflow.org"})
	c.kfDef.Object["spec"] = map[string]any{
		"repos":        []any{map[string]any{"name": "manifests", "uri": source.URL + "/manifests.tar.gz"}},
		"applications": []any{map[string]any{"name": "greeter", "kustomizeConfig": map[string]any{"repoRef": map[string]any{"name": "manifests", "path": "greeter"}}}},
	}
	c.add(t, c.kfDef, `{"conditions": [{"type": "Available", "status": "True", "reason": "Kubeflow Deployment completed"}]}`)
}

func legacyClusterWithAllKinds(t *testing.T) *legacyCluster {
	c := newLegacyCluster(t)
	c.installCRD(t, "mpijobs.yaml", harness.MPIJob, "v1alpha2", "v1")
	c.addRunningJob(t)
	c.addEndpoint(t)
	c.addKfDef(t)
	return c
}
