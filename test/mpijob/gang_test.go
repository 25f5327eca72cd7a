package mpijob

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// podGroups is a stub of a scheduler's CRD. No scheduler runs.
const podGroups = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {plural: podgroups, kind: PodGroup}
  versions:
  - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const sized = `mpiReplicaSpecs: {
  Launcher: {template: {spec: {containers: [{name: l, image: mpi, resources: {requests: {cpu: 500m}}}]}}},
  Worker: {template: {spec: {containers: [{name: w, image: mpi, resources: {requests: {cpu: 2}, limits: {cpu: 4, nvidia.com/gpu: 8}}}]}}}}`

// awaitPodGroup waits for a spec, given as JSON. "null" means no PodGroup.
func (d demo) awaitPodGroup(apiVersion, want string) {
	d.Helper()
	harness.Eventually(d, func() error {
		group := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": "PodGroup"}}
		if err := d.client.Get(d.Context(), client.ObjectKey{Namespace: d.namespace, Name: "demo"}, group); client.IgnoreNotFound(err) != nil {
			return err
		}
		if got, _ := json.Marshal(group.Object["spec"]); string(got) != want {
			return fmt.Errorf("the PodGroup's spec is %s, want %s", got, want)
		}
		return nil
	})
}

func TestVolcano(t *testing.T) {
	const volcano = "scheduling.volcano.sh/v1beta1"
	restartWith(t, "--gang-scheduling=volcano")
	d := start(t, sized, `runPolicy: {cleanPodPolicy: Running, schedulingPolicy: {queue: q, priorityClass: high}}`)
	d.job(notReady("PodGroup demo"))
	d.kubectl(fmt.Sprintf(podGroups, "scheduling.volcano.sh", "v1beta1"), "create", "-f", "-")
	d.awaitPodGroup(volcano, `{"minMember":3,"minResources":{"cpu":"4500m","nvidia.com/gpu":"16"},"priorityClassName":"high","queue":"q"}`)
	// All three members exist before any is ready.
	for _, pod := range []*corev1.Pod{d.worker(0), d.worker(1), d.launcher()} {
		d.equal("scheduler and group", pod.Spec.SchedulerName+" "+pod.Annotations["scheduling.k8s.io/group-name"], "volcano demo")
	}
	d.expectLauncherWaits(d.launcher(), "0 of 2 workers ready")
	d.patch(`{runPolicy: {schedulingPolicy: {minAvailable: 2, priorityClass: null}}}`)
	d.awaitPodGroup(volcano, `{"minMember":2,"minResources":{"cpu":"2500m","nvidia.com/gpu":"8"},"queue":"q"}`)
	d.patch(`{runPolicy: {schedulingPolicy: {queue: null}}}`)
	d.awaitPodGroup(volcano, `{"minMember":2,"minResources":{"cpu":"2500m","nvidia.com/gpu":"8"}}`)

	t.Log("the queue that the scheduler fills in stays")
	d.kubectl("", "patch", "podgroups.scheduling.volcano.sh", "demo", "--type=merge", `--patch={"spec": {"queue": "default"}}`)
	d.patch(`{runPolicy: {schedulingPolicy: {priorityClass: low}}}`)
	d.awaitPodGroup(volcano, `{"minMember":2,"minResources":{"cpu":"2500m","nvidia.com/gpu":"8"},"priorityClassName":"low","queue":"default"}`)
	// run takes the job to Running and returns its launcher pod. write sets a pod's status.
	d.write(d.run(), succeeded)
	d.awaitPodGroup(volcano, "null")
}

func TestSchedulerPluginsAndAnotherClusterDomain(t *testing.T) {
	const plugins = "scheduling.x-k8s.io/v1alpha1"
	cluster().Kubectl(t, fmt.Sprintf(podGroups, "scheduling.x-k8s.io", "v1alpha1"), "create", "-f", "-")
	restartWith(t, "--gang-scheduling=coscheduler", "--cluster-domain=k.test")

	t.Run("a launcher that comes later is no member", func(t *testing.T) {
		d := start(t, sized, `{launcherCreationPolicy: WaitForWorkersReady, runPolicy: {schedulingPolicy: {scheduleTimeoutSeconds: 60}}}`)
		d.awaitPodGroup(plugins, `{"minMember":2,"minResources":{"cpu":"4","nvidia.com/gpu":"16"},"scheduleTimeoutSeconds":60}`)
		d.equal("scheduler and group", d.worker(1).Spec.SchedulerName+" "+d.worker(1).Labels["scheduling.x-k8s.io/pod-group"], "coscheduler demo")
		d.patch(`{runPolicy: {suspend: true}}`)
		d.awaitPodGroup(plugins, "null")
	})
	t.Run("a launcher alone is a gang of one, and can resolve itself", func(t *testing.T) {
		d := start(t, sized, `{runLauncherAsWorker: true, mpiReplicaSpecs: {Worker: null,
  Launcher: {template: {spec: {containers: [{name: l, image: mpi, readinessProbe: {tcpSocket: {port: 22}}}]}}}}}`)
		d.awaitPodGroup(plugins, `{"minMember":1,"minResources":{"cpu":"500m"},"scheduleTimeoutSeconds":0}`)
		d.equal("unready pods have names", await[corev1.Service](d, "demo").Spec.PublishNotReadyAddresses, true)
		d.write(d.launcher(), assignPodIP)
		// allowedToStart waits until the controller has told the launcher's init container to stop waiting.
		d.write(d.launcher(allowedToStart), running)
		d.job(is(v2beta1.JobRunning))
	})
	t.Run("the domain is used everywhere", func(t *testing.T) {
		d := start(t, `mpiImplementation: Intel`)
		domain := "demo." + d.namespace + ".svc.k.test"
		d.equal("search path", d.worker(0).Spec.DNSConfig.Searches, "["+domain+"]")
		d.equal("hostfile", d.file("hostfile"), "demo-worker-0."+domain+":1\ndemo-worker-1."+domain+":1\n")
	})
}
