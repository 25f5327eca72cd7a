package lifecycle_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/mlplane/mlplane/test/harness"
)

// Adoption (--adopt-crds) is the migration of a CRD's objects into mlplane's store, with their UIDs.
func TestAdoptionWaitsUntilItsObstaclesAreRemoved(t *testing.T) {
	t.Parallel()
	c := legacyClusterWithAllKinds(t)
	c.Kubectl(t, "", "-n", "kube-public", "create", "deployment", "renamed", "--image", "mpioperator/mpi-operator:0.8.2")
	userCreated := harness.Create(t, c.Access, sibling("TrainingJob").Named("default", "mine"))
	workers := c.addStatefulWorkers(t)
	harness.Contains(t, harness.MlplaneFails(t, "check", "--kubeconfig", c.Kubeconfig), "mpijobs.kubeflow.org holds 2 object(s)",
		"scale deployment renamed --replicas 0", "default/mine", "default/train-worker are a StatefulSet", "found 3 problem(s)")
	watched := startInformer(t, c.Access, harness.MPIJob)

	server := harness.StartServer(t, c.serverOptions())
	awaitReport(t, c.Cluster, "v2beta1.kubeflow.org", "not registered", "the old operator still runs", "default/train-worker are a StatefulSet")
	awaitReport(t, c.Cluster, "v1.sagemaker.aws.amazon.com", "not registered", "trainingjobs.sagemaker.aws.amazon.com", "default/mine")
	awaitReport(t, c.Cluster, "v1.kfdef.apps.kubeflow.org", "<registered>")
	harness.ExpectKept(t, c.Cluster, userCreated)

	c.Kubectl(t, "", "-n", "kube-public", "scale", "deployment", "renamed", "--replicas", "0")
	harness.Check(t, c.Client.Delete(ctx, userCreated))
	harness.Check(t, c.Client.Delete(ctx, workers))
	awaitReport(t, c.Cluster, "v2beta1.kubeflow.org", "<registered>")
	awaitReport(t, c.Cluster, "v1.sagemaker.aws.amazon.com", "<registered>")

	t.Log("an informer started before the adoption still gets events")
	harness.Create(t, c.Access, harness.MPIJob.Example(t, "kube-public", "later"))
	harness.Eventually(t, func() error {
		return harness.Missing(fmt.Sprint(watched.ListKeys()), "kube-public/later", "default/train")
	})
	expectNoForbiddenRequests(t, server)

	expectOpenAPIFromMlplane(t, c.Cluster, harness.AllVersions...)

	t.Log("the unserved CRDs do not clash with our OpenAPI document, also after a restart")
	for range 3 {
		c.Restart(t, "kube-apiserver")
		harness.Eventually(t, func() error {
			document, err := c.TryKubectl(t, "", "get", "--raw", "/openapi/v2")
			if err != nil || !strings.Contains(document, `"launchMode"`) {
				return errors.Join(errors.New("the host's OpenAPI lacks our models"), err)
			}
			return nil
		})
	}
	// A kube-apiserver that is starting forbids all requests, so from here on a 403 in the log does not mean a missing permission.
	c.expectAdopted(t, server)
}

func TestAdoptionSurvivesACrashAfterEveryWrite(t *testing.T) {
	t.Parallel()
	c := legacyClusterWithAllKinds(t)
	// A KfDef is adopted last, so these writes continue while the other kinds are adopted.
	writes := startWriters(t, c.kfDef, c.Access)
	writes.awaitProgress(t)
	server := startWithCrashes(t, c.serverOptions())
	writes.awaitProgress(t)
	writes.verify(t, c.Access, c.kfDef)
	c.expectAdopted(t, server)
	expectNoForbiddenRequests(t, server)
}

func TestAdoptionBesideTFJobLeavesItWorking(t *testing.T) {
	t.Parallel()
	c := newLegacyCluster(t)
	// That role may list everything, and would hide a permission that adoption lacks.
	c.Kubectl(t, "", "delete", "clusterrolebinding", "mlplane-kfdef")
	c.installCRD(t, "mpijobs-v0.8.2.yaml", harness.MPIJob)
	c.InstallCRD(t, crdOf(tfJob))
	foreign := harness.Create(t, c.Access, tfJob.Named("default", "before"))
	foreignPod := createPod(t, c.Cluster, foreign)
	c.addRunningJob(t)
	writes := startWriters(t, c.job, c.Access)
	writes.awaitProgress(t)

	server := startWithCrashes(t, c.serverOptions())
	writes.verify(t, c.Access, c.job)
	c.expectAdopted(t, server)
	harness.Create(t, c.Access, tfJob.Named("default", "after"))
	harness.ExpectKept(t, c.Cluster, foreign, foreignPod)
	expectNoForbiddenRequests(t, server)
}

func startInformer(t *testing.T, access *harness.Access, kind harness.Kind) cache.Store {
	api, err := dynamic.NewForConfig(access.Config)
	harness.Check(t, err)
	informer := dynamicinformer.NewFilteredDynamicInformer(api, kind.GroupVersion().WithResource(kind.Plural()), "", 0, nil, nil).Informer()
	harness.Check(t, informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}))
	go informer.RunWithContext(t.Context())
	cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
	return informer.GetStore()
}

// awaitStatus waits until the controller has reconciled an object, and its status has every part.
func awaitStatus(t *testing.T, access *harness.Access, object *unstructured.Unstructured, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		current, err := read(access, object)
		return errors.Join(err, harness.Missing(fmt.Sprint(current.Object["status"]), append(parts, "observedGeneration")...))
	})
}

func (c *legacyCluster) expectAdopted(t *testing.T, server *harness.Server) {
	t.Helper()
	for _, old := range c.objects {
		adopted, err := read(server.Access, old)
		harness.Check(t, err)
		// Whoever wrote the spec still owns it.
		owner := old.GetManagedFields()[slices.IndexFunc(old.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "" })]
		if adopted.GetUID() != old.GetUID() || adopted.GetCreationTimestamp() != old.GetCreationTimestamp() || adopted.GetGeneration() != old.GetGeneration() {
			t.Errorf("%s is another object now: %v", old.GetName(), adopted.Object["metadata"])
		}
		harness.Contains(t, fmt.Sprint(adopted.GetFinalizers(), adopted.GetManagedFields()), append(old.GetFinalizers(), owner.Manager)...)
	}
	harness.Contains(t, harness.Read(t, filepath.Join(server.DataDir, "adopted", "mpijobs.kubeflow.org.objects.json")), string(c.job.GetUID()))
	awaitStatus(t, c.Access, c.job, "startTime:2026-01-01T00:00:00Z", "Worker:map[active:3", "Launcher:map[active:1", "status:True type:Ready")
	awaitStatus(t, c.Access, harness.MPIJob.Named("default", "no.containers"), "containers", "status:False type:Ready")
	if c.deployment != nil {
		c.expectEndpointAdopted(t)
		c.expectKfDefAdopted(t)
	}

	t.Log("children survive a restart of the garbage collector and the deletion of the old CRDs")
	for _, crd := range c.crds {
		harness.Check(t, c.Client.Delete(ctx, crd))
	}
	for _, crd := range c.crds {
		harness.Eventually(t, func() error {
			if _, err := c.TryKubectl(t, "", "wait", "crd", crd.Name, "--for", "delete", "--timeout", "20s"); err == nil {
				return c.Gone(crd)
			}
			// After a conflict the host's finalizer can miss a CRD until its next resync. Any change requeues it.
			printed, _ := c.TryKubectl(t, "", "annotate", "crd", crd.Name, "--overwrite", "requeue="+harness.RandomName(), "-o", "jsonpath={.status.conditions}")
			t.Logf("%s is not deleted yet: %s", crd.Name, printed)
			return c.Gone(crd)
		})
	}
	collectGarbage(t, c.Cluster)
	harness.ExpectKept(t, c.Cluster, c.children...)
	harness.Contains(t, c.Kubectl(t, "", "get", "secret", "train-ssh", "-o", "go-template={{index .data \"ssh-privatekey\" | base64decode}}"), "old-private")
	harness.Mlplane(t, "check", "--kubeconfig", c.Kubeconfig)

	t.Log("children are deleted with their owners")
	for _, object := range c.objects {
		harness.Check(t, c.Client.Delete(ctx, object))
	}
	for _, object := range c.objects {
		harness.Eventually(t, func() error { return c.Gone(object) })
	}
	for _, child := range c.children {
		harness.Eventually(t, func() error { return c.Gone(child) })
	}
	if left := c.aws.Resources(); len(left.Endpoints)+len(left.Configs)+len(left.Models) > 0 {
		t.Errorf("left in AWS: %+v", left)
	}
}

func (c *legacyCluster) expectEndpointAdopted(t *testing.T) {
	t.Helper()
	awaitStatus(t, c.Access, c.deployment, "endpointName:old-endpoint", "status:True type:Ready")
	awaitStatus(t, c.Access, harness.TuningJob.Named("default", "tuned"), "hyperParameterTuningJobStatus:Completed")
	for _, call := range c.aws.Calls()[c.callsBefore:] {
		if call.IsWrite() && call.Action != "AddTags" {
			t.Errorf("the adoption called %s on %s", call.Action, call.Name)
		}
	}
	harness.Contains(t, fmt.Sprint(c.aws.Tags(*c.aws.Resources().Endpoints[0].EndpointArn)), string(c.deployment.GetUID()))
	if _, err := read(c.Access, sibling("Model").Named("default", "churn-1")); !apierrors.IsNotFound(err) {
		t.Errorf("the old operator's Model gave %v", err)
	}
}

func (c *legacyCluster) expectKfDefAdopted(t *testing.T) {
	t.Helper()
	awaitStatus(t, c.Access, c.kfDef, "serviceAccountName", "status:False type:Ready")
	c.Kubectl(t, "", "-n", "platform", "create", "rolebinding", "installer", "--clusterrole", "admin", "--serviceaccount", "platform:default")
	c.Kubectl(t, "", "-n", "platform", "patch", "kfdef", "greeter", "--type", "merge", "-p", `{"spec":{"serviceAccountName":"default"}}`)
	awaitStatus(t, c.Access, c.kfDef, "inventory", "Deployment")
	harness.Contains(t, "<"+c.Kubectl(t, "", "-n", "platform", "get", "replicasets", "-o", "go-template={{len .items}}")+">", "<1>")
}
