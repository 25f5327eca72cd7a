package validation

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// additions is what the controller puts into the pods of one role.
type additions struct {
	volumes, containers []string
	// mountPaths are reserved in the main container, whose index is mainIndex.
	mountPaths []string
	mainIndex  int
}

func (a *additions) mount(volume, at string) {
	a.volumes = append(a.volumes, volume)
	a.mountPaths = append(a.mountPaths, path.Clean(at))
}

// MainWorkerContainer returns the index of the container in which the workers run ranks.
func MainWorkerContainer(spec *v2beta1.MPIJobSpec) int {
	worker := spec.MPIReplicaSpecs.Worker
	if worker == nil || spec.LaunchMode != v2beta1.LaunchModeExec {
		return 0
	}
	return max(slices.IndexFunc(worker.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == spec.MainContainer }), 0)
}

func workerAdditions(spec *v2beta1.MPIJobSpec) additions {
	added := additions{mainIndex: MainWorkerContainer(spec)}
	added.mount(v2beta1.EnvVolume, v2beta1.EnvMountPath)
	if spec.LaunchMode == v2beta1.LaunchModeExec {
		added.mount(v2beta1.ConfigVolume, v2beta1.ConfigMountPath)
	} else {
		added.mount(v2beta1.SSHVolume, spec.SSHAuthMountPath)
	}
	return added
}

func launcherAdditions(spec *v2beta1.MPIJobSpec) additions {
	// The gate is the init container that delays the launcher's command until the workers are ready.
	added := additions{volumes: []string{v2beta1.GateVolume}, containers: []string{v2beta1.GateContainer}}
	added.mount(v2beta1.EnvVolume, v2beta1.EnvMountPath)
	added.mount(v2beta1.ConfigVolume, v2beta1.ConfigMountPath)
	if spec.LaunchMode == v2beta1.LaunchModeExec {
		added.mount(v2beta1.ExecClientVolume, v2beta1.ExecClientMountPath)
		added.containers = append(added.containers, v2beta1.ExecClientContainer)
	} else {
		added.mount(v2beta1.SSHVolume, spec.SSHAuthMountPath)
	}
	return added
}

func (f *checker) roles(job *v2beta1.MPIJob) {
	spec := &job.Spec
	if launcher := spec.MPIReplicaSpecs.Launcher; launcher != nil {
		f.role(launcherPath, spec, launcher, launcherAdditions(spec))
		f.launcher(spec, launcher)
	} else {
		f.Reject(field.Required(launcherPath, "every job needs the pod that calls mpirun"))
	}
	if worker := spec.MPIReplicaSpecs.Worker; worker != nil {
		f.role(workerPath, spec, worker, workerAdditions(spec))
		f.worker(job, worker)
	} else if !ptr.Deref(spec.RunLauncherAsWorker, false) {
		f.Warn(workerPath, "is absent, so the hostfile will be empty")
	}
}

func (f *checker) role(at *field.Path, spec *v2beta1.MPIJobSpec, role *v2beta1.ReplicaSpec, added additions) {
	policies := []v2beta1.RestartPolicy{v2beta1.RestartPolicyNever, v2beta1.RestartPolicyOnFailure}
	if spec.LaunchMode == v2beta1.LaunchModeExec {
		policies = append(policies, v2beta1.RestartPolicyAlways, v2beta1.RestartPolicyExitCode)
	}
	enum(f, at.Child("restartPolicy"), role.RestartPolicy, policies...)
	f.podTemplate(at.Child("template"), &role.Template, added)

	pod, podPath := &role.Template.Spec, at.Child("template", "spec")
	if pod.RestartPolicy != "" && string(pod.RestartPolicy) != string(role.RestartPolicy) {
		f.Warn(podPath.Child("restartPolicy"), "is replaced by %s (%s)", at.Child("restartPolicy"), role.RestartPolicy)
	}
	if pod.Hostname != "" || pod.Subdomain != "" {
		f.Warn(podPath, "hostname and subdomain are replaced by the names in the hostfile")
	}
}

func (f *checker) launcher(spec *v2beta1.MPIJobSpec, launcher *v2beta1.ReplicaSpec) {
	if replicas := ptr.Deref(launcher.Replicas, 1); replicas != 1 {
		f.invalid(launcherPath.Child("replicas"), replicas, "must be 1")
	}
	if launcher.RestartPolicy == v2beta1.RestartPolicyAlways {
		f.Warn(launcherPath.Child("restartPolicy"), "Always acts as OnFailure, or the job could never finish")
	}
	pod, at := &launcher.Template.Spec, launcherPath.Child("template", "spec")
	switch {
	case spec.LaunchMode == v2beta1.LaunchModeExec:
		if !ptr.Deref(pod.AutomountServiceAccountToken, true) {
			f.invalid(at.Child("automountServiceAccountToken"), false, "exec launch needs the token to reach the workers")
		}
	case pod.SecurityContext != nil && pod.SecurityContext.FSGroup != nil && mayRunAsRoot(pod):
		f.Warn(at.Child("securityContext", "fsGroup"), "makes the SSH key readable by its group, which ssh rejects "+
			"when run as root: set runAsUser, or copy the key to a file of mode 0600")
	}
}

func mayRunAsRoot(pod *corev1.PodSpec) bool {
	user, nonRoot := pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsNonRoot
	if len(pod.Containers) > 0 && pod.Containers[0].SecurityContext != nil {
		user, nonRoot = effectiveUser(pod, pod.Containers[0].SecurityContext)
	}
	return ptr.Deref(user, 0) == 0 && !ptr.Deref(nonRoot, false)
}

// hostLineOverhead is the longest line of the hostfile or discover_hosts.sh, excluding the job's name and namespace.
const hostLineOverhead = 48

// MaxWorkers returns how many workers fit in the ConfigMap that holds the hostfile and discover_hosts.sh.
func MaxWorkers(job *v2beta1.MPIJob) int {
	return corev1.MaxSecretSize / (2 * (2*len(job.Name) + len(job.Namespace) + hostLineOverhead))
}

func (f *checker) worker(job *v2beta1.MPIJob, worker *v2beta1.ReplicaSpec) {
	at := workerPath.Child("replicas")
	atLeast(f, at, worker.Replicas, 1)
	if replicas, limit := workerCount(&job.Spec), MaxWorkers(job); int(replicas) > limit {
		f.invalid(at, replicas, "must be at most %d for a job of this name, so that the hostfile fits in a ConfigMap", limit)
	}
	containers, main := worker.Template.Spec.Containers, MainWorkerContainer(&job.Spec)
	if job.Spec.LaunchMode == v2beta1.LaunchModeExec && len(containers) > 0 && len(containers[main].Command) == 0 && len(containers[main].Args) > 0 {
		f.Warn(workerPath.Child("template", "spec", "containers").Index(main).Child("args"),
			"has no effect: under exec launch a worker with no command sleeps")
	}
}

func (f *checker) notReserved(at *field.Path, value string, reserved []string) {
	if slices.Contains(reserved, value) {
		f.invalid(at, value, "is reserved for the controller: choose another")
	}
}
