package mpijob

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// gang is the failure policy that replaces every pod.
const gang = `runPolicy: {failurePolicy: {action: RestartGang}}`

// inAttempt tests which run of the job is the latest. Attempts are numbered from 1, and each restart begins a new one.
func inAttempt(number int32) func(*v2beta1.MPIJob) bool {
	return func(job *v2beta1.MPIJob) bool {
		return len(job.Status.History) > 0 && job.Status.History[len(job.Status.History)-1].Number == number
	}
}

func (d demo) expectRestart(reason string, retries int) {
	d.Helper()
	status := d.job(inAttempt(2)).Status
	d.equal("finished, reason and retries", []any{status.Finished(), status.History[0].Cause.Reason, status.Attempt.Retries}, []any{false, reason, retries})
}

func TestAnEvictedLauncherRunsAgainWhateverItsExitCode(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		spec string
		exit func(*corev1.Pod)
	}{{gang, succeeded}, {gang, failed(143, "Error", "")}, {"{}", succeeded}} {
		d := start(t, c.spec)
		node := newKubelet(d)
		// runs binds a pod to the fake node, and marks it as running.
		node.runs(d.launcher())
		worker := d.worker(0)
		d.write(worker, running)
		d.write(d.worker(1), running)
		d.job(is(v2beta1.JobRunning))
		launcher := d.launcher()
		harness.Check(t, d.client.SubResource("eviction").Create(t.Context(), launcher, &policyv1.Eviction{}))
		d.write(launcher, func(pod *corev1.Pod) {
			conditions := pod.Status.Conditions
			c.exit(pod)
			pod.Status.Conditions = conditions
		})
		d.expectRestart("EvictionByEvictionAPI", 0)
		harness.Check(t, client.IgnoreNotFound(d.client.Delete(t.Context(), launcher, client.GracePeriodSeconds(0))))
		d.launcher(replaces(launcher))
		d.equal("workers are replaced", d.worker(0).UID != worker.UID, c.spec == gang)
	}
}

func TestALauncherWithASidecarEndsWithItsMainContainer(t *testing.T) {
	t.Parallel()
	exit := func(code int32, reason string) demo {
		d := start(t, gang, `mpiReplicaSpecs: {Launcher: {template: {spec: {containers: [{name: l, image: mpi}, {name: proxy, image: proxy}]}}}}`)
		d.write(d.run(), func(pod *corev1.Pod) {
			proxy := pod.Status.ContainerStatuses[0]
			proxy.Name = "proxy"
			pod.Status.ContainerStatuses[0].State = termination(code, reason, "")
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, proxy)
		})
		return d
	}
	exit(1, "Error").expectRestart("Error", 1)
	d := exit(0, "Completed")
	d.job(is(v2beta1.JobSucceeded))
	d.launcherJob(func(job *batchv1.Job) bool { return *job.Spec.Suspend })
	d.eventually("no pod is left", func() bool { return len(d.pods("worker"))+len(d.pods("launcher")) == 0 })
}

// The statuses follow the kubelet's rejectPod, its node shutdown manager and its eviction manager.
func TestWorkerExitsAreClassifiedByCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		spec, reason string
		retries      int
		end          func(*corev1.Pod)
	}{
		{"{}", "UnexpectedAdmissionError", 0, func(pod *corev1.Pod) {
			pod.Status = corev1.PodStatus{QOSClass: pod.Status.QOSClass, Phase: corev1.PodFailed, Message: "Pod was rejected: Allocate failed"}
		}},
		{"runPolicy: {failurePolicy: {action: ReplaceWorker}}", "Terminated", 0, func(pod *corev1.Pod) {
			succeeded(pod)
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet}}
		}},
		{gang, "Evicted", 1, func(pod *corev1.Pod) {
			evicted(pod)
			pod.Status.Message = `Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". `
		}},
	} {
		d := start(t, c.spec)
		d.run()
		worker := d.worker(1)
		d.write(worker, func(pod *corev1.Pod) {
			c.end(pod)
			pod.Status.Reason = c.reason
		})
		d.expectRestart(c.reason, c.retries)
		d.worker(1, replaces(worker))
	}
}

func TestControlCharactersAreEscapedInTheStatus(t *testing.T) {
	t.Parallel()
	d := startAs(t, "v1")
	d.write(d.run(), failed(1, "Error", "bell\a csi\u009b2J\n"))
	d.equal("message", d.job(is(v2beta1.JobFailed)).Status.LastLauncherExit.Message, `bell\a csi\u009b2J`+"\n")
	d.equal("the table has control characters", strings.ContainsAny(d.kubectl("", "get", "mpijobs"), "\a\u009b"), false)
}
