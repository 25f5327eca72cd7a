package mpijob

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const newImages = `mpiReplicaSpecs: {
  Launcher: {template: {spec: {containers: [{name: l, image: "mpi:2"}]}}},
  Worker: {template: {spec: {containers: [{name: w, image: "mpi:2"}]}}}}`

func (d demo) expectRejection(err error, parts ...string) {
	d.Helper()
	if err == nil {
		d.Fatalf("accepted, want a rejection with %q", parts)
	}
	harness.Contains(d, err.Error(), parts...)
}

func TestKubectlScaleResizesTheWorkers(t *testing.T) {
	t.Parallel()
	d := start(t, `runLauncherAsWorker: true`)
	// run takes the job to Running, and write sets a pod's status, as a kubelet would.
	launcher := d.run()
	d.kubectl("", "scale", "mpijob/demo", "--replicas=3")
	d.write(d.worker(2), running)
	d.eventually("the new worker is discovered", func() bool { return strings.Contains(d.file("discover_hosts.sh"), "demo-worker-2") })
	d.equal("index after the launcher's", d.worker(2).Labels[v2beta1.ReplicaIndexLabel], 3)

	kept := d.worker(1)
	d.kubectl("", "scale", "mpijobs.v1.kubeflow.org/demo", "--current-replicas=3", "--replicas=2")
	awaitGone[corev1.Pod](d, "demo-worker-2")
	job := d.job(is(v2beta1.JobRunning))
	d.equal("last wanted worker", d.worker(1).UID, kept.UID)
	d.equal("launcher", d.launcher().UID, launcher.UID)
	d.equal("a worker was lost", job.Status.LastWorkerLoss != nil, false)
	d.equal("hosts", strings.Count(d.file("hostfile"), "\n"), 3)
	harness.Contains(t, d.kubectl("", "get", "mpijob/demo", "--subresource=scale", "-o", "jsonpath={.status}"), `"replicas":2`, "job-role=worker")

	printed, err := cluster().TryKubectl(t, "", "-n", d.namespace, "scale", "mpijob/demo", "--replicas=0")
	d.equal("scaling to 0 is rejected", err != nil, true)
	harness.Contains(t, printed, "spec.mpiReplicaSpecs.Worker.replicas")
}

func TestShrinkingWhileSuspendingLeavesNoPod(t *testing.T) {
	t.Parallel()
	d := start(t, `mpiReplicaSpecs: {Worker: {replicas: 3}}`)
	d.run()
	d.write(d.worker(0), succeeded)
	d.patch(`{runPolicy: {suspend: true}, mpiReplicaSpecs: {Worker: {replicas: 1}}}`)
	d.eventually("no pod is left", func() bool { return len(d.pods("worker"))+len(d.pods("launcher")) == 0 })
	counts := d.job(is(v2beta1.JobSuspended), has(v2beta1.JobRunning, metav1.ConditionFalse, "MPIJobSuspended")).Status.ReplicaStatuses
	d.equal("active pods", counts.Worker.Active+counts.Launcher.Active, 0)
}

func TestEveryResumeWaitsForWorkers(t *testing.T) {
	t.Parallel()
	d := start(t, `{launcherCreationPolicy: WaitForWorkersReady, runPolicy: {suspend: true}}`)
	d.equal("has a start time", d.job(is(v2beta1.JobSuspended)).Status.StartTime != nil, false)
	for range 2 {
		d.patch(`{runPolicy: {suspend: false}}`)
		d.write(d.worker(0), running)
		d.job(notReady("1 of 2 workers ready"), has(v2beta1.JobSuspended, metav1.ConditionFalse, "MPIJobResumed"))
		d.awaitReconcile()
		d.equal("launcher Job exists", exists[batchv1.Job](d, "demo-launcher"), false)
		d.run()
		d.patch(`{runPolicy: {suspend: true}}`)
		d.eventually("no pod is left", func() bool { return len(d.pods("worker"))+len(d.pods("launcher")) == 0 })
	}
}

func TestEditsTakeEffectOrAreRejected(t *testing.T) {
	t.Parallel()
	d := start(t)
	launcher := d.run()
	d.expectRejection(d.tryPatch("{"+newImages+"}"), "Launcher.template: Forbidden", "Worker.template: Forbidden", "suspend")
	d.expectRejection(d.tryPatch(`{slotsPerWorker: 2}`), "spec.slotsPerWorker")
	d.expectRejection(d.tryPatch(`{runPolicy: {suspend: true, managedBy: kueue.x-k8s.io/multikueue}}`), "spec.runPolicy.managedBy", "immutable")

	d.patch(`{runPolicy: {backoffLimit: 9, activeDeadlineSeconds: 900}}`)
	d.launcherJob(func(job *batchv1.Job) bool {
		return *job.Spec.BackoffLimit == 9 && *job.Spec.ActiveDeadlineSeconds == 900
	})

	d.write(launcher, succeeded)
	d.job(is(v2beta1.JobSucceeded))
	d.expectRejection(d.tryPatch(`{mpiReplicaSpecs: {Worker: {replicas: 3}}}`), "Worker.replicas", "finished")
	d.expectRejection(d.tryPatch(`{runPolicy: {suspend: true, backoffLimit: 1}}`), "backoffLimit", "finished")

	t.Log("Kueue's way of stopping a job gets a warning, and cannot be undone")
	harness.Contains(t, d.kubectl("", "patch", "mpijob/demo", "--type=merge", "--patch=spec: {runPolicy: {suspend: true}, "+newImages+"}"),
		"Warning: spec.runPolicy.suspend: has no effect")
	d.expectRejection(d.tryPatch(`{runPolicy: {suspend: false}}`), "spec.runPolicy.suspend", "finished")
	d.job(is(v2beta1.JobSucceeded))
}

func TestSuspensionThatTheControllerNeverSawStillReplacesThePods(t *testing.T) {
	var d demo
	t.Run("before", func(t *testing.T) {
		d = start(t)
		d.run()
		restartWith(t, "--controllers=none")
		d.patch("{runPolicy: {suspend: true}, " + newImages + "}")
		d.patch(`{runPolicy: {suspend: false}}`)
	})
	d.T = t
	updated := func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "mpi:2" }
	d.worker(0, updated)
	d.worker(1, updated)
	d.launcher(updated)
	d.equal("launcher pods", len(d.pods("launcher")), 1)
}

// These are the two patches of Kueue, which carry the resource version as a precondition.
func TestKueueAdmitsAndEvicts(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {suspend: true}`)
	place := func(suspend, template string) {
		harness.Eventually(t, func() error {
			return d.tryPatch("{runPolicy: {suspend: " + suspend + "}, mpiReplicaSpecs: {Launcher: {template: " + template +
				"}, Worker: {template: " + template + "}}}\nmetadata: {resourceVersion: '" + d.job().ResourceVersion + "'}")
		})
	}
	for _, flavor := range []string{"spot", "reserved"} {
		place("false", `{metadata: {labels: {podset: main}, annotations: {workload: w}},
  spec: {nodeSelector: {flavor: `+flavor+`}, tolerations: [{key: gpu, operator: Exists}], schedulingGates: [{name: kueue.x-k8s.io/topology}]}}`)
		placed := func(pod *corev1.Pod) bool {
			return pod.Spec.NodeSelector["flavor"] == flavor && pod.Labels["podset"] == "main" && len(pod.Spec.SchedulingGates) == 1
		}
		d.launcher(placed)
		d.worker(0, placed)
		d.worker(1, placed)
		d.job(notReady("2 of 2 workers held by scheduling gates"))
		place("true", `{metadata: {labels: null, annotations: null}, spec: {nodeSelector: null, tolerations: null, schedulingGates: null}}`)
	}
	d.eventually("no pod is left", func() bool { return len(d.pods("worker"))+len(d.pods("launcher")) == 0 })
}
