package mpijob

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func (d demo) worker(index int, tests ...func(*corev1.Pod) bool) *corev1.Pod {
	d.Helper()
	return await(d, fmt.Sprint("demo-worker-", index), tests...)
}

func (d demo) pods(role string) []corev1.Pod {
	d.Helper()
	var pods corev1.PodList
	harness.Check(d, d.client.List(d.Context(), &pods, client.InNamespace(d.namespace), client.MatchingLabels{v2beta1.JobRoleLabel: role}))
	return pods.Items
}

// launcher waits for a launcher pod that has not ended.
func (d demo) launcher(tests ...func(*corev1.Pod) bool) *corev1.Pod {
	d.Helper()
	var found *corev1.Pod
	d.eventually("there is a launcher pod", func() bool {
		for _, pod := range d.pods("launcher") {
			live := pod.DeletionTimestamp == nil && (pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning)
			if live && !slices.ContainsFunc(tests, func(test func(*corev1.Pod) bool) bool { return !test(&pod) }) {
				found = &pod
			}
		}
		return found != nil
	})
	return found
}

func replaces(old *corev1.Pod) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.UID != old.UID }
}

// allowedToStart reports whether a launcher's init container has been told to stop waiting for the workers.
func allowedToStart(pod *corev1.Pod) bool { return pod.Annotations["mlplane.io/workers-ready"] != "" }

func (d demo) write(pod *corev1.Pod, change func(*corev1.Pod)) {
	d.Helper()
	harness.Check(d, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := d.client.Get(d.Context(), client.ObjectKeyFromObject(pod), pod); err != nil {
			return err
		}
		change(pod)
		return d.client.Status().Update(d.Context(), pod)
	}))
}

func setContainer(pod *corev1.Pod, phase corev1.PodPhase, status corev1.ContainerStatus) {
	status.Name, status.Image = pod.Spec.Containers[0].Name, pod.Spec.Containers[0].Image
	pod.Status.Phase, pod.Status.ContainerStatuses, pod.Status.Conditions = phase, []corev1.ContainerStatus{status}, nil
}

// assignPodIP simulates a launcher whose sandbox is up, and whose init container waits for the workers.
func assignPodIP(pod *corev1.Pod) { pod.Status.PodIP = "10.1.0.1" }

func running(pod *corev1.Pod) {
	setContainer(pod, corev1.PodRunning, corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func termination(code int32, reason, message string) corev1.ContainerState {
	// An old finish time avoids the Job controller's delay before its next pod.
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message, FinishedAt: metav1.Unix(1e9, 0)}}
}

func succeeded(pod *corev1.Pod) {
	setContainer(pod, corev1.PodSucceeded, corev1.ContainerStatus{State: termination(0, "Completed", "")})
}

func failed(code int32, reason, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		setContainer(pod, corev1.PodFailed, corev1.ContainerStatus{State: termination(code, reason, message)})
	}
}

// crashed is a container that waits for the kubelet to restart it.
func crashed(restarts, code int32, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		setContainer(pod, corev1.PodRunning, corev1.ContainerStatus{
			RestartCount: restarts, LastTerminationState: termination(code, "Error", message),
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		})
	}
}

func evicted(pod *corev1.Pod) {
	failed(137, "ContainerStatusUnknown", "")(pod)
	pod.Status.Reason, pod.Status.Message = "Evicted", "The node was low on resource: memory."
}

func waiting(reason, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		setContainer(pod, corev1.PodPending, corev1.ContainerStatus{
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
		})
	}
}

// run takes the job to Running, as a node would.
func (d demo) run() (launcher *corev1.Pod) {
	d.Helper()
	workers := *d.job().Spec.MPIReplicaSpecs.Worker.Replicas
	for i := range int(workers) {
		d.write(d.worker(i), running)
	}
	d.write(d.launcher(), assignPodIP)
	launcher = d.launcher(allowedToStart)
	d.write(launcher, running)
	// WorkersInUse is the number of workers that the running launcher uses.
	d.job(is(v2beta1.JobRunning), func(job *v2beta1.MPIJob) bool { return job.Status.Attempt.WorkersInUse == workers })
	return launcher
}

// expectLauncherWaits checks that the launcher is still not allowed to start after the controller has seen the given state.
func (d demo) expectLauncherWaits(launcher *corev1.Pod, state string) {
	d.Helper()
	d.write(launcher, assignPodIP)
	d.job(notReady(state))
	harness.Consistently(d, quietPeriod, func() error {
		if allowedToStart(d.launcher()) {
			return fmt.Errorf("the launcher was allowed to start at %q", state)
		}
		return nil
	})
}

func envOf(pod *corev1.PodSpec) []string {
	var variables []string
	for _, v := range pod.Containers[0].Env {
		variables = append(variables, v.Name+"="+v.Value)
	}
	return variables
}
