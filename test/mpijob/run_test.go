package mpijob

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// quietPeriod is how long a test watches for something that must not happen.
const quietPeriod = 700 * time.Millisecond

// awaitReconcile makes a harmless edit, and waits until the status shows that the controller has acted on it.
func (d demo) awaitReconcile() {
	d.Helper()
	d.job(func(job *v2beta1.MPIJob) bool {
		// LogsPending is true until the controller has tried to save the logs of a run that has ended.
		return !slices.ContainsFunc(job.Status.History, func(attempt v2beta1.AttemptRecord) bool { return attempt.LogsPending })
	})
	d.patch(fmt.Sprintf("{runPolicy: {deleteAfterFinishedSeconds: %d}}", 1e6+d.job().Generation))
	d.job(func(job *v2beta1.MPIJob) bool { return job.Status.ObservedGeneration == job.Generation })
}

func TestJobRunsToSuccess(t *testing.T) {
	t.Parallel()
	d := start(t, `slotsPerWorker: 4`)
	// run takes the job to Running, and write sets a pod's status, as a kubelet would.
	launcher := d.run()

	d.equal("hostfile", d.file("hostfile"), fmt.Sprintf("demo-worker-0.demo.%[1]s.svc slots=4\ndemo-worker-1.demo.%[1]s.svc slots=4\n", d.namespace))
	d.equal("clusterIP", await[corev1.Service](d, "demo").Spec.ClusterIP, "None")
	keys := await[corev1.Secret](d, "demo-ssh")
	signer, err := ssh.ParsePrivateKey(keys.Data["ssh-privatekey"])
	harness.Check(t, err)
	d.equal("public key", string(keys.Data["ssh-publickey"]), string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	d.equal("owner", metav1.GetControllerOf(d.worker(1)).APIVersion, "kubeflow.org/v2beta1")
	d.equal("table", strings.Fields(d.kubectl("", "get", "mj", "--no-headers"))[:4], "[demo Running True 2/2]")

	d.write(launcher, succeeded)
	d.kubectl("", "wait", "mpijob/demo", "--for=condition=Succeeded", "--timeout=2m")
	status := d.job().Status
	d.equal("last condition", status.Conditions[len(status.Conditions)-1].Type, "Succeeded")
	d.equal("launchers succeeded", status.ReplicaStatuses.Launcher.Succeeded, 1)
	d.equal("has both times", status.StartTime != nil && status.CompletionTime != nil, true)
	d.eventually("the workers are gone", func() bool { return len(d.pods("worker")) == 0 })
	d.equal("launcher pods kept", len(d.pods("launcher")), 1)
	for _, reason := range []string{"MPIJobCreated", "MPIJobRunning", "MPIJobSucceeded"} {
		d.awaitEvent(reason)
	}
}

func TestNothingIsWrittenInSteadyState(t *testing.T) {
	t.Parallel()
	d := start(t)
	d.run()
	versions := func() string {
		return d.kubectl("", "get", "mpijob/demo", "service/demo", "configmap/demo-config", "secret/demo-ssh", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()
	// The repair of the label proves that the controller has reconciled the job since.
	d.kubectl("", "label", "job", "demo-launcher", v2beta1.OperatorNameLabel+"-")
	d.kubectl("", "annotate", "pod", "demo-worker-0", "poke=1")
	d.launcherJob(func(job *batchv1.Job) bool { return job.Labels[v2beta1.OperatorNameLabel] != "" })
	time.Sleep(quietPeriod)
	d.equal("resource versions", versions(), before)
}

func TestMissingAndDriftedDependenciesAreRepaired(t *testing.T) {
	t.Parallel()
	d := start(t)
	d.run()
	hostfile := d.file("hostfile")
	d.kubectl("", "delete", "configmap", "demo-config")
	d.equal("hostfile", d.file("hostfile"), hostfile)
	d.kubectl("", "patch", "service", "demo", "--type=merge", "-p", `{"metadata":{"labels":null},"spec":{"selector":null}}`)
	await(d, "demo", func(s *corev1.Service) bool { return s.Spec.Selector[v2beta1.JobNameLabel] == "demo" })
}

func TestCleanPolicyNoneKeepsWorkers(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {cleanPodPolicy: None}`)
	d.write(d.run(), succeeded)
	d.job(is(v2beta1.JobSucceeded))
	d.awaitReconcile()
	d.equal("table", strings.Fields(d.kubectl("", "get", "mj", "--no-headers"))[:4], "[demo Succeeded True 2/2]")
	d.equal("workers", len(d.pods("worker")), 2)
	d.patch(`{runPolicy: {cleanPodPolicy: Running}}`)
	awaitGone[corev1.Pod](d, "demo-worker-1")
}

func TestCleanPolicyAllRemovesTheLauncherWithoutRerunningIt(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {cleanPodPolicy: All}`)
	d.write(d.run(), succeeded)
	d.eventually("no pod is left", func() bool { return len(d.pods("worker"))+len(d.pods("launcher")) == 0 })
	d.awaitReconcile()
	d.equal("launcher Job exists", exists[batchv1.Job](d, "demo-launcher"), false)
	d.equal("exit code", *d.job(is(v2beta1.JobSucceeded)).Status.LastLauncherExit.ExitCode, 0)
}

func TestTTLOfZeroRemovesOnlyTheLauncher(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {ttlSecondsAfterFinished: 0, cleanPodPolicy: None}`)
	d.write(d.run(), succeeded)
	awaitGone[batchv1.Job](d, "demo-launcher")
	d.awaitReconcile()
	d.job(is(v2beta1.JobSucceeded))
	d.equal("launcher Job exists", exists[batchv1.Job](d, "demo-launcher"), false)
	d.equal("workers", len(d.pods("worker")), 2)
}

func TestDeadlineCoversTheWaitForWorkers(t *testing.T) {
	t.Parallel()
	d := start(t, `{launcherCreationPolicy: WaitForWorkersReady, runPolicy: {activeDeadlineSeconds: 2, cleanPodPolicy: Running}}`)
	d.job(is(v2beta1.JobFailed, "DeadlineExceeded"))
	d.eventually("the workers are gone", func() bool { return len(d.pods("worker")) == 0 })
}

func TestSlowWorkerUsesNoRetry(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {backoffLimit: 0}`)
	d.write(d.worker(0), running)
	d.expectLauncherWaits(d.launcher(), "1 of 2 workers ready")
	d.write(d.worker(1), running)
	// This waits until the controller has told the launcher's init container to stop waiting for the workers.
	d.launcher(allowedToStart)
}

func TestAnotherManagersJobIsLeftAlone(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {managedBy: kueue.x-k8s.io/multikueue}`)
	d.kubectl("", "patch", "mpijob", "demo", "--subresource=status", "--type=merge", "-p", `{"status":{"conditions":[{"type":"Running","status":"True"}]}}`)
	// The controller gets events in order, so it has dequeued the first job once it has acted on a later one.
	later := start(t)
	later.job(is(v2beta1.JobCreated))
	time.Sleep(quietPeriod)
	d.equal("conditions", len(d.job().Status.Conditions), 1)
	d.equal("Service exists", exists[corev1.Service](d, "demo"), false)
}
