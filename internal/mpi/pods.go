package mpi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// attemptAnnotation holds the number from status.attempt under which a pod or Job was created.
// status.attempt.workers and status.attempt.launcher are counters that increase whenever the pods of that role are to be replaced.
const attemptAnnotation = "mlplane.io/attempt"

// WorkerPod builds the worker of the given index.
func (j Job) WorkerPod(index int) *corev1.Pod {
	role := j.Spec.MPIReplicaSpecs.Worker
	pod := j.pod(v2beta1.RoleWorker, j.workerName(index), j.Status.Attempt.Workers)
	if j.launcherRunsRanks() {
		index++
	}
	pod.Labels[v2beta1.ReplicaIndexLabel] = strconv.Itoa(index)
	pod.Spec.RestartPolicy = corev1.RestartPolicy(role.RestartPolicy)
	if role.RestartPolicy == v2beta1.RestartPolicyExitCode || j.hasFailurePolicy() {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	// Intel MPI and MPICH call the launcher back by its short name.
	j.resolveShortNames(&pod.Spec)

	main := &pod.Spec.Containers[j.mainIndex(v2beta1.RoleWorker)]
	if j.execLaunch() {
		// Open MPI looks for its launch agent on every host.
		j.mountConfig(&pod.Spec, main, execScriptKey)
		if len(main.Command) == 0 {
			main.Command, main.Args = []string{"sleep"}, []string{"365d"}
		}
	} else if len(main.Command) == 0 && len(main.Args) == 0 {
		main.Command = []string{"/usr/sbin/sshd", "-De"}
	}
	j.addRankEnv(pod, main)
	// A new worker has no ranks of an earlier launcher, so it is marked as needing no cleanup after a restart in place.
	delete(pod.Annotations, inPlaceAnnotation)
	j.MarkRanksKilled(pod)
	return pod
}

// pod builds what both roles have in common.
func (j Job) pod(role v2beta1.Role, name string, attempt int32) *corev1.Pod {
	template, roleLabel := j.replicaSpec(role).Template.DeepCopy(), strings.ToLower(string(role))
	pod := &corev1.Pod{ObjectMeta: j.childMeta(name), Spec: template.Spec}
	pod.Labels = labels.Merge(template.Labels, j.roleLabels(roleLabel))
	pod.Annotations = labels.Merge(template.Annotations, labels.Set{attemptAnnotation: strconv.Itoa(int(attempt))})
	pod.Finalizers = template.Finalizers
	pod.Spec.Hostname, pod.Spec.Subdomain = name, j.Name
	if pod.Spec.HostNetwork {
		pod.Spec.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
	main := &pod.Spec.Containers[j.mainIndex(role)]
	addEnv(main, corev1.EnvVar{Name: "K_MPI_JOB_ROLE", Value: roleLabel})
	if j.execLaunch() {
		pod.Labels = labels.Merge(pod.Labels, j.legacyLabels(roleLabel))
	} else {
		j.mountSSHKeys(&pod.Spec, main)
	}
	j.addToPodGroup(pod)
	j.avoidFailedNodes(&pod.Spec)
	return pod
}

// legacyLabels are those by which v1 and v1alpha2 manifests and tools select pods.
func (j Job) legacyLabels(role string) labels.Set {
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

func (j Job) mountSSHKeys(pod *corev1.PodSpec, main *corev1.Container) {
	keys := &corev1.SecretVolumeSource{SecretName: j.secretName(), Items: []corev1.KeyToPath{
		{Key: corev1.SSHAuthPrivateKey, Path: "id_rsa"},
		{Key: sshPublicKey, Path: "id_rsa.pub"},
		{Key: sshPublicKey, Path: "authorized_keys"},
	}}
	// The files belong to root. ssh rejects its own user's key if others can read it, but a non-root user needs read access.
	if j.Spec.SSHAuthMountPath == rootSSHPath {
		keys.DefaultMode = new(int32(0o600))
	}
	mount(pod, main, v2beta1.SSHVolume, j.Spec.SSHAuthMountPath, corev1.VolumeSource{Secret: keys})
}

func (j Job) mountConfig(pod *corev1.PodSpec, main *corev1.Container, keys ...string) {
	files := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: j.configName()}}
	for _, key := range keys {
		mode := int32(0o555)
		if key == hostfileKey {
			mode = 0o444
		}
		files.Items = append(files.Items, corev1.KeyToPath{Key: key, Path: key, Mode: &mode})
	}
	mount(pod, main, v2beta1.ConfigVolume, v2beta1.ConfigMountPath, corev1.VolumeSource{ConfigMap: files})
}

// mount adds a volume to the pod and its main container.
func mount(pod *corev1.PodSpec, main *corev1.Container, name, path string, source corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}

// attemptOf reads a child's attempt. Children made by mpi-operator have none, and belong to the first.
func attemptOf(child metav1.Object) int32 { return numberAnnotation(child, attemptAnnotation) }

// numberAnnotation returns 0 for a missing annotation.
func numberAnnotation(child metav1.Object, key string) int32 {
	number, _ := strconv.ParseInt(child.GetAnnotations()[key], 10, 32)
	return int32(number)
}
