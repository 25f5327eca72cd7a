package mpijob

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const launcherNever = `mpiReplicaSpecs: {Launcher: {restartPolicy: Never}}`

func TestEvictionFailsTheJobPermanently(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {cleanPodPolicy: Running}`)
	// run takes the job to Running, and write sets a pod's status, as a kubelet would.
	launcher := d.run()
	// The finalizer simulates a launcher that finishes while it is being stopped.
	d.kubectl("", "patch", "pod", launcher.Name, "-p", `{"metadata":{"finalizers":["test.mlplane.io/slow"]}}`)
	d.write(d.worker(1), evicted)
	job := d.job(is(v2beta1.JobFailed, "MPIJobEvicted", "1/2 workers are evicted", "demo-worker-1"), is(condition.Stalled))
	d.equal("has a completion time", job.Status.CompletionTime != nil, true)
	awaitGone[corev1.Pod](d, "demo-worker-0")
	await(d, launcher.Name, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })

	d.write(launcher, succeeded)
	d.awaitReconcile()
	for _, kind := range []string{v2beta1.JobFailed, v2beta1.JobSucceeded, v2beta1.JobRunning} {
		d.equal(kind, condition.Find(d.job().Status.Conditions, kind), condition.Find(job.Status.Conditions, kind))
	}
}

func TestCrashedWorkerIsNamed(t *testing.T) {
	t.Parallel()
	d := start(t)
	launcher := d.run()
	d.write(d.worker(1), failed(137, "OOMKilled", ""))
	message := "demo-worker-1 ended: OOMKilled, exit code 137"
	d.job(notReady(message), has(v2beta1.JobRunning, metav1.ConditionFalse, message))
	d.awaitEvent("WorkerLost", message)

	// No retry could succeed without the worker.
	d.write(launcher, crashed(0, 1, "lost a daemon"))
	d.job(is(v2beta1.JobFailed, "WorkerLost", message))
}

func TestWorkerRestartedInItsPodIsNamed(t *testing.T) {
	t.Parallel()
	d := start(t, `mpiReplicaSpecs: {Worker: {restartPolicy: OnFailure}}`)
	d.run()
	d.write(d.worker(1), func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].RestartCount = 1
		pod.Status.ContainerStatuses[0].LastTerminationState = termination(137, "OOMKilled", "")
	})
	d.awaitEvent("WorkerLost", "demo-worker-1 ended: OOMKilled, exit code 137")
	d.equal("loss", d.job(is(v2beta1.JobRunning)).Status.LastWorkerLoss.Pod, "demo-worker-1")
}

func TestWorkerThatEndsBeforeTheStartFailsTheJob(t *testing.T) {
	t.Parallel()
	d := start(t)
	d.write(d.worker(0), succeeded)
	d.job(is(v2beta1.JobFailed, "demo-worker-0 ended: Completed, exit code 0"))
}

func TestLauncherWaitsAgainForADeletedWorker(t *testing.T) {
	t.Parallel()
	d := start(t)
	first, lost := d.run(), d.worker(1)
	harness.Check(t, d.client.Delete(t.Context(), lost))
	replacement := d.worker(1, replaces(lost))
	d.equal("loss", d.job().Status.LastWorkerLoss.Pod, "demo-worker-1")

	d.write(first, crashed(0, 1, "lost a daemon"))
	d.expectLauncherWaits(d.launcher(replaces(first)), "1 of 2 workers ready")
	d.equal("retries left", *d.launcherJob().Spec.BackoffLimit, 5)
	d.write(replacement, running)
	// allowedToStart waits until the controller has told the launcher's init container to stop waiting.
	d.launcher(allowedToStart)
}

func TestLauncherExitOutlivesItsPod(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {backoffLimit: 1}`)
	launcher := d.run()
	d.write(launcher, crashed(0, 3, "bad flag"))
	d.job(is(v2beta1.JobRestarting, "exit code 3"))
	d.write(launcher, crashed(1, 3, "bad flag"))
	awaitGone[corev1.Pod](d, launcher.Name)
	exit := d.job(is(v2beta1.JobFailed, "BackoffLimitExceeded", "exit code 3: bad flag")).Status.LastLauncherExit
	d.equal("exit", []any{*exit.ExitCode, exit.Message}, "[3 bad flag]")
}

// RestartGang replaces every pod. status.attempt.retries is how much of backoffLimit is used.
func TestRestartGangWithinTheLimit(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {backoffLimit: 2, cleanPodPolicy: Running, failurePolicy: {action: RestartGang}}`)
	for _, step := range []struct {
		breakIt func(launcher *corev1.Pod)
		retries int
	}{
		{func(*corev1.Pod) { d.write(d.worker(1), evicted) }, 0},
		{func(*corev1.Pod) { harness.Check(t, d.client.Delete(t.Context(), d.worker(1))) }, 0},
		{func(*corev1.Pod) { d.write(d.worker(1), failed(137, "OOMKilled", "")) }, 1},
		{func(launcher *corev1.Pod) { d.write(launcher, failed(1, "Error", "")) }, 2},
	} {
		launcher, healthy, other := d.run(), d.worker(0), d.worker(1)
		step.breakIt(launcher)
		d.worker(0, replaces(healthy))
		d.worker(1, replaces(other))
		awaitGone[corev1.Pod](d, launcher.Name)
		d.equal("retries", d.job(is(v2beta1.JobRestarting)).Status.Attempt.Retries, step.retries)
	}
	d.run()
	d.write(d.worker(1), failed(137, "OOMKilled", ""))
	d.job(is(v2beta1.JobFailed, "BackoffLimitExceeded", "demo-worker-1 ended: OOMKilled"))
	awaitGone[corev1.Pod](d, "demo-worker-0")
}

func TestReplaceWorkerLeavesTheRestRunning(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {backoffLimit: 1, failurePolicy: {action: ReplaceWorker, countDisruptions: true}}`)
	launcher, healthy, lost := d.run(), d.worker(0), d.worker(1)
	d.write(lost, evicted)
	d.write(d.worker(1, replaces(lost)), running)
	d.equal("retries", d.job(is(v2beta1.JobRunning)).Status.Attempt.Retries, 1)
	d.equal("launcher", d.launcher().UID, launcher.UID)
	d.equal("healthy worker", d.worker(0).UID, healthy.UID)
	d.write(healthy, evicted)
	d.job(is(v2beta1.JobFailed, "BackoffLimitExceeded", "demo-worker-0"))
}

func TestElasticJobStartsWithItsMinimum(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {failurePolicy: {action: ReplaceWorker}, schedulingPolicy: {minAvailable: 2}}`)
	d.expectLauncherWaits(d.launcher(), "0 of 2 workers ready")
	d.write(d.worker(0), running)
	d.launcher(allowedToStart)
}

func TestRetriedLauncherPodAlsoWaitsForWorkers(t *testing.T) {
	t.Parallel()
	d := start(t, launcherNever)
	first := d.run()
	d.write(d.worker(0), func(pod *corev1.Pod) { pod.Status.Conditions = nil })
	d.write(first, failed(1, "Error", ""))
	d.expectLauncherWaits(d.launcher(replaces(first)), "1 of 2 workers ready")
}

func TestWorkersAreFreedWhenTheLauncherCannotStart(t *testing.T) {
	restartWith(t, "--mpijob-launcher-timeout=6s")
	d := start(t, `mpiReplicaSpecs: {Launcher: {template: {spec: {serviceAccountName: absent}}}}`)
	d.job(notReady("launcher cannot start", `serviceaccount "absent" not found`))
	d.write(d.worker(0), running)
	d.write(d.worker(1), running)
	d.job(is(v2beta1.JobFailed, "LauncherNotStarted", `serviceaccount "absent" not found`))
	d.eventually("the workers are gone", func() bool { return len(d.pods("worker")) == 0 })
	d.launcherJob(func(job *batchv1.Job) bool { return *job.Spec.Suspend })
}

func TestExpiryOfTheJobSurvivesARestart(t *testing.T) {
	d := start(t, `runPolicy: {deleteAfterFinishedSeconds: 4}`)
	d.write(d.run(), succeeded)
	finished := d.job(is(v2beta1.JobSucceeded)).Status.CompletionTime
	server().Kill()
	server().Start(t)
	awaitGone[v2beta1.MPIJob](d, "demo")
	d.equal("kept for its time", time.Since(finished.Time) >= 4*time.Second, true)
	awaitGone[corev1.Pod](d, "demo-worker-0")
	awaitGone[corev1.Secret](d, "demo-ssh")
}
