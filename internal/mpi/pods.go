package mpi

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// attemptAnnotation holds the number from status.attempt under which a pod or Job was created.
const attemptAnnotation = "mlplane.io/attempt"

// WorkerPod builds the worker of the given index.
func (j Job) WorkerPod(index int) *corev1.Pod {
	role := j.Spec.MPIReplicaSpecs.Worker
	pod := j.pod(role, roleWorker, j.workerName(index), j.Status.Attempt.Workers)
	if j.launcherRunsRanks() {
		index++
	}
	pod.Labels[v2beta1.ReplicaIndexLabel] = strconv.Itoa(index)
	pod.Spec.RestartPolicy = corev1.RestartPolicy(role.RestartPolicy)
	if role.RestartPolicy == v2beta1.RestartPolicyExitCode || j.failureAction() != "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	// Intel MPI and MPICH call the launcher back by its short name.
	j.resolveShortNames(&pod.Spec)

	main := &pod.Spec.Containers[0]
	if j.execLaunch() {
		// Open MPI looks for its launch agent on every host.
		j.mountConfig(&pod.Spec, execScriptKey)
		if len(main.Command) == 0 {
			main.Command, main.Args = []string{"sleep"}, []string{"365d"}
		}
	} else if len(main.Command) == 0 && len(main.Args) == 0 {
		main.Command = []string{"/usr/sbin/sshd", "-De"}
	}
	return pod
}

// pod builds what both roles have in common.
func (j Job) pod(spec *v2beta1.ReplicaSpec, role, name string, attempt int32) *corev1.Pod {
	template := spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: j.childMeta(name), Spec: template.Spec}
	pod.Labels = labels.Merge(template.Labels, j.roleLabels(role))
	pod.Annotations = labels.Merge(template.Annotations, labels.Set{attemptAnnotation: strconv.Itoa(int(attempt))})
	pod.Finalizers = template.Finalizers
	pod.Spec.Hostname, pod.Spec.Subdomain = name, j.Name
	if pod.Spec.HostNetwork {
		pod.Spec.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
	addEnv(&pod.Spec.Containers[0], corev1.EnvVar{Name: "K_MPI_JOB_ROLE", Value: role})
	if j.execLaunch() {
		pod.Labels = labels.Merge(pod.Labels, j.olderLabels(role))
	} else {
		j.mountSSHKeys(&pod.Spec)
	}
	j.joinGang(pod)
	return pod
}

// olderLabels are those by which v1 and v1alpha2 manifests and tools select pods.
func (j Job) olderLabels(role string) labels.Set {
	if j.barePodLauncher() {
		return labels.Set{"group-name": v2beta1.GroupName, "mpi-job-name": j.Name, "mpi-job-role": role, "training.kubeflow.org/replica-type": role}
	}
	return labels.Set{"group_name": v2beta1.GroupName, "mpi_job_name": j.Name, "mpi_role_type": role}
}

func (j Job) resolveShortNames(pod *corev1.PodSpec) {
	pod.DNSConfig = cmp.Or(pod.DNSConfig, &corev1.PodDNSConfig{})
	domain := j.Name + "." + j.Namespace + ".svc." + cmp.Or(j.Options.ClusterDomain, "cluster.local")
	if !slices.Contains(pod.DNSConfig.Searches, domain) {
		pod.DNSConfig.Searches = append(pod.DNSConfig.Searches, domain)
	}
}

func (j Job) mountSSHKeys(pod *corev1.PodSpec) {
	keys := &corev1.SecretVolumeSource{SecretName: j.secretName(), Items: []corev1.KeyToPath{
		{Key: corev1.SSHAuthPrivateKey, Path: "id_rsa"},
		{Key: sshPublicKey, Path: "id_rsa.pub"},
		{Key: sshPublicKey, Path: "authorized_keys"},
	}}
	// The files belong to root. ssh wants its own key private, and any other user must be able to read it.
	if j.Spec.SSHAuthMountPath == rootSSHPath {
		keys.DefaultMode = new(int32(0o600))
	}
	mount(pod, v2beta1.SSHVolume, j.Spec.SSHAuthMountPath, corev1.VolumeSource{Secret: keys})
}

func (j Job) mountConfig(pod *corev1.PodSpec, keys ...string) {
	files := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: j.configName()}}
	for _, key := range keys {
		mode := int32(0o555)
		if key == hostfileKey {
			mode = 0o444
		}
		files.Items = append(files.Items, corev1.KeyToPath{Key: key, Path: key, Mode: &mode})
	}
	mount(pod, v2beta1.ConfigVolume, v2beta1.ConfigMountPath, corev1.VolumeSource{ConfigMap: files})
}

// mount adds a volume to the pod and its first container.
func mount(pod *corev1.PodSpec, name, path string, source corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	main := &pod.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}

// attemptOf reads a child's attempt. Children made by mpi-operator have none, and belong to the first.
func attemptOf(child metav1.Object) int32 {
	attempt, _ := strconv.ParseInt(child.GetAnnotations()[attemptAnnotation], 10, 32)
	return int32(attempt)
}
