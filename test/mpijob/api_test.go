package mpijob

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v1alpha2"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestBadTemplateIsRejectedWithItsPath(t *testing.T) {
	t.Parallel()
	// d holds a new namespace, and helpers for an MPIJob named demo in it.
	d := newDemo(t)
	for spec, path := range map[string]string{
		`{containers: [{name: w, image: mpi, volumeMounts: [{name: missing, mountPath: /x}]}]}`: "containers[0].volumeMounts[0].name",
		// Only kube-apiserver validates these.
		`{securityContext: {sysctls: [{name: "no such", value: "1"}]}}`:                    "securityContext.sysctls[0].name",
		`{containers: [{name: w, image: mpi, resources: {limits: {hugepages-2Mi: 2Mi}}}]}`: "containers[0].resources",
	} {
		for _, role := range []string{"Launcher", "Worker"} {
			err := d.client.Create(t.Context(), d.manifest("v2beta1", "mpiReplicaSpecs: {"+role+": {template: {spec: "+spec+"}}}"))
			d.expectRejection(err, "spec.mpiReplicaSpecs."+role+".template.spec."+path)
			d.equal("is a 422", apierrors.IsInvalid(err), true)
			d.equal("names the controller's containers", strings.Contains(err.Error(), "initContainers"), false)
		}
	}
}

func TestMisspeltKeysAndValuesAreRejected(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	manifest := "apiVersion: kubeflow.org/v2beta1\nkind: MPIJob" + baseJob
	for bad, path := range map[string]string{
		strings.Replace(manifest, "Worker:", "Workers:", 1):               "spec.mpiReplicaSpecs.Workers",
		manifest + "  runPolicy: {managedBy: kubeflow.org/mpi-opertor}\n": "spec.runPolicy.managedBy",
	} {
		printed, err := cluster().TryKubectl(t, bad, "-n", d.namespace, "apply", "-f", "-")
		d.equal("rejected", err != nil, true)
		harness.Contains(t, printed, path)
	}
}

func TestLikelyMistakesAreWarnings(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	manifest := "apiVersion: kubeflow.org/v2beta1\nkind: MPIJob" + strings.Replace(baseJob,
		"Launcher: {template: {spec: {", "Launcher: {template: {spec: {securityContext: {fsGroup: 1337}, priorityClassName: later, ", 1) +
		"  runPolicy: {schedulingPolicy: {queue: q}}\n"
	harness.Contains(t, d.kubectl(manifest, "create", "--dry-run=server", "-f", "-"),
		"Warning: spec.mpiReplicaSpecs.Launcher.template.spec.securityContext.fsGroup", "no PriorityClass with name later", "without --gang-scheduling")
}

func TestWorkerReplicasDefaultToOne(t *testing.T) {
	t.Parallel()
	d := start(t, `mpiReplicaSpecs: {Worker: {replicas: null}}`)
	d.job(notReady("0 of 1 workers ready"))
}

func TestFieldsSurviveAnOlderVersion(t *testing.T) {
	t.Parallel()
	d := start(t, `{sshAuthMountPath: /home/mpi/.ssh, mpiImplementation: MPICH, runPolicy: {schedulingPolicy: {minAvailable: 1, queue: q}}}`)
	before := d.job(notReady("0 of 2"))
	for _, drop := range []func(*v2beta1.MPIJobSpec){
		func(*v2beta1.MPIJobSpec) {},
		// This is what a client built on the older Go types sends back.
		func(spec *v2beta1.MPIJobSpec) {
			*spec = v2beta1.MPIJobSpec{MPIReplicaSpecs: spec.MPIReplicaSpecs, SlotsPerWorker: spec.SlotsPerWorker, RunPolicy: spec.RunPolicy}
		},
	} {
		harness.Eventually(t, func() error {
			old := await[v1alpha2.MPIJob](d, "demo")
			drop(&old.Spec)
			return d.client.Update(t.Context(), old)
		})
		after := d.job()
		d.equal("generation", after.Generation, before.Generation)
		d.equal("queue", after.Spec.RunPolicy.SchedulingPolicy.Queue, "q")
	}
}

func TestApplyIsIdempotentAndReachesIntoARole(t *testing.T) {
	t.Parallel()
	for version, flag := range map[string]string{"v2beta1": "--server-side=false", "v1": "--server-side", "v1alpha2": "--server-side=false"} {
		d, manifest := newDemo(t), "apiVersion: kubeflow.org/"+version+"\nkind: MPIJob"+baseJob
		d.kubectl(manifest, "apply", flag, "-f", "-")
		d.kubectl(manifest, "apply", flag, "-f", "-")
		d.equal(version+" generation", d.job().Generation, 1)
		printed := d.kubectl(strings.Replace(manifest, "replicas: 2", "replicas: 3", 1), "apply", flag, "-f", "-")
		d.equal(version+" has warnings", strings.Contains(strings.ToLower(printed), "warning"), false)
		d.worker(2)
	}
}

// status.attempt.workers is a counter that increases whenever all workers are to be replaced.
func TestOnlyTheServerChangesTheAttempt(t *testing.T) {
	t.Parallel()
	d := start(t)
	d.run()
	d.kubectl("", "patch", "mpijob", "demo", "--subresource=status", "--type=merge", "-p", `{"status":{"attempt":{"workers":7}}}`)
	d.equal("attempt", d.job().Status.Attempt.Workers, 0)
}

func TestMetricsCountOnceAndForgetDeletedJobs(t *testing.T) {
	d := newDemo(t)
	metric := func(name string) int {
		found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\d+)$`).FindStringSubmatch(server().Kubectl(t, "", "get", "--raw", "/metrics"))
		if found == nil {
			return -1
		}
		value, err := strconv.Atoi(found[1])
		harness.Check(t, err)
		return value
	}
	info := `mpi_operator_job_info{launcher="demo-launcher",namespace="` + d.namespace + `"}`
	created, failures := metric("mpi_operator_jobs_created_total"), metric("mpi_operator_jobs_failed_total")
	d.create("v2beta1", `runPolicy: {cleanPodPolicy: All}`)
	d.run()
	// write sets a pod's status, as a kubelet would.
	d.write(d.worker(0), evicted)
	awaitGone[corev1.Pod](d, "demo-worker-1")
	d.equal("jobs created", metric("mpi_operator_jobs_created_total"), created+1)
	d.equal("jobs failed", metric("mpi_operator_jobs_failed_total"), failures+1)
	d.equal("leader", metric("mpi_operator_is_leader"), 1)
	d.equal("info", metric(info), 1)
	harness.Check(t, d.client.DeleteAllOf(t.Context(), &v2beta1.MPIJob{}, client.InNamespace(d.namespace)))
	d.eventually("the series is gone", func() bool { return metric(info) == -1 })
}
