package mpi

import (
	"cmp"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	// workersReadyAnnotation tells the launcher's init container to stop waiting for the workers.
	// The kubelet shows it as a file within a second or two.
	workersReadyAnnotation = "mlplane.io/workers-ready"
	waitMountPath          = "/mpi-job-gate"
	// POSIX does not require sleep to accept a fraction.
	waitScript = "trap 'exit 143' TERM; until [ -s " + waitMountPath + "/open ]; do sleep 0.2 2>/dev/null || sleep 1; done"
)

// LauncherPod builds the launcher's pod.
func (j Job) LauncherPod() *corev1.Pod {
	pod := j.pod(v2beta1.RoleLauncher, j.LauncherName(), j.Status.Attempt.Launcher)
	delete(pod.Annotations, workersReadyAnnotation)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	if j.kubeletRestartsLauncher() {
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	if j.launcherRunsRanks() {
		pod.Labels[v2beta1.ReplicaIndexLabel] = "0"
	}
	if j.launcherRunsRanks() || j.execLaunch() {
		j.resolveShortNames(&pod.Spec)
	}
	main := &pod.Spec.Containers[0]
	main.TerminationMessagePolicy = cmp.Or(main.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	j.addLauncherEnv(main)
	if j.execLaunch() {
		j.mountConfig(&pod.Spec, main, hostfileKey, discoverScriptKey, execScriptKey)
		j.addExecClient(&pod.Spec)
	} else {
		j.mountConfig(&pod.Spec, main, hostfileKey, discoverScriptKey)
	}
	addWaitContainer(&pod.Spec)
	j.addRankEnv(pod, main)
	return pod
}

// addWaitContainer adds an init container that delays the launcher's command until the workers are ready.
// Meanwhile the pod exists, and so counts towards its PodGroup.
// It uses the launcher's image, which has a shell because mpirun needs one.
func addWaitContainer(pod *corev1.PodSpec) {
	main := &pod.Containers[0]
	waiter := helperContainer(v2beta1.GateContainer, main, v2beta1.GateVolume, waitMountPath)
	waiter.Image, waiter.ImagePullPolicy = main.Image, main.ImagePullPolicy
	waiter.Command = []string{"/bin/sh", "-c", waitScript}
	pod.InitContainers = append(pod.InitContainers, waiter)
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: v2beta1.GateVolume, VolumeSource: annotationVolume("open", workersReadyAnnotation)})
}

// addExecClient installs the program through which mpirun calls pods/exec instead of ssh.
func (j Job) addExecClient(pod *corev1.PodSpec) {
	delivery := helperContainer(v2beta1.ExecClientContainer, &pod.Containers[0], v2beta1.ExecClientVolume, v2beta1.ExecClientMountPath)
	delivery.Image, delivery.ImagePullPolicy = j.Options.Image, corev1.PullIfNotPresent
	delivery.Command = []string{"/mlplane", ExecClientCommand, "install", v2beta1.ExecClientMountPath}
	pod.InitContainers = append(pod.InitContainers, delivery)
	mount(pod, &pod.Containers[0], v2beta1.ExecClientVolume, v2beta1.ExecClientMountPath, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	pod.ServiceAccountName = cmp.Or(j.userServiceAccount(), j.LauncherName())
	pod.DeprecatedServiceAccount = ""
	// A pod that lists no pull secrets inherits those of its ServiceAccount, and would lose them if it listed ours.
	if len(pod.ImagePullSecrets) > 0 {
		pod.ImagePullSecrets = j.withPullSecrets(pod.ImagePullSecrets)
	}
}

// withPullSecrets adds the Secrets for the exec client's image to a list.
func (j Job) withPullSecrets(secrets []corev1.LocalObjectReference) []corev1.LocalObjectReference {
	for _, name := range j.Options.ImagePullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// ExecClientCommand is the subcommand of the mlplane binary that replaces `kubectl exec` when launchMode is Exec.
const ExecClientCommand = "mpi-client"

// helperContainer returns an init container that passes the same quotas and security policies as the
// main container. Init containers run before it, so they add nothing to what the pod requests.
func helperContainer(name string, main *corev1.Container, volume, mountPath string) corev1.Container {
	basic := func(resources corev1.ResourceList) corev1.ResourceList {
		resources = resources.DeepCopy()
		maps.DeleteFunc(resources, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage
		})
		return resources
	}
	return corev1.Container{
		Name:                     name,
		Resources:                corev1.ResourceRequirements{Requests: basic(main.Resources.Requests), Limits: basic(main.Resources.Limits)},
		SecurityContext:          main.SecurityContext.DeepCopy(),
		VolumeMounts:             []corev1.VolumeMount{{Name: volume, MountPath: mountPath}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// LauncherJob builds the Job around the launcher's pod. It has no TTL: a Job that was deleted
// before its result was recorded would be run again.
func (j Job) LauncherJob() *batchv1.Job {
	pod := j.LauncherPod()
	job := &batchv1.Job{ObjectMeta: j.childMeta(j.LauncherName()), Spec: batchv1.JobSpec{
		PodReplacementPolicy: new(batchv1.Failed),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations, Finalizers: pod.Finalizers},
			Spec:       pod.Spec,
		},
	}}
	job.Annotations = map[string]string{attemptAnnotation: pod.Annotations[attemptAnnotation]}
	j.setLimits(job)
	return job
}

// setLimits gives the Job what is left of the retries, or none if a failure policy manages them.
// The Job's deadline is never earlier than the controller's, but also applies while this server is down.
func (j Job) setLimits(job *batchv1.Job) {
	job.Spec.ActiveDeadlineSeconds = j.deadlineSeconds()
	job.Spec.BackoffLimit = new(max(j.retriesLeft(), 0))
	if j.hasFailurePolicy() {
		job.Spec.BackoffLimit = new(int32(0))
	}
}

func (j Job) retriesLeft() int32 { return j.backoffLimit() - j.Status.Attempt.Retries }
