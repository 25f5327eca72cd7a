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
	// mountPaths are taken in the first container.
	mountPaths []string
}

func (a *additions) mount(volume, at string) {
	a.volumes = append(a.volumes, volume)
	a.mountPaths = append(a.mountPaths, path.Clean(at))
}

func workerAdditions(spec *v2beta1.MPIJobSpec) additions {
	var added additions
	if spec.LaunchMode == v2beta1.LaunchModeExec {
		added.mount(v2beta1.ConfigVolume, v2beta1.ConfigMountPath)
	} else {
		added.mount(v2beta1.SSHVolume, spec.SSHAuthMountPath)
	}
	return added
}

func launcherAdditions(spec *v2beta1.MPIJobSpec) additions {
	added := additions{volumes: []string{v2beta1.GateVolume}, containers: []string{v2beta1.GateContainer}}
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
		f.Refuse(field.Required(launcherPath, "every job needs the pod that calls mpirun"))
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
		f.Warn(at.Child("securityContext", "fsGroup"), "makes the SSH key readable by its group, which ssh refuses "+
			"when run as root: set runAsUser, or copy the key to a file of mode 0600")
	}
}

func mayRunAsRoot(pod *corev1.PodSpec) bool {
	user, nonRoot := pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsNonRoot
	if len(pod.Containers) > 0 && pod.Containers[0].SecurityContext != nil {
		user, nonRoot = identity(pod, pod.Containers[0].SecurityContext)
	}
	return ptr.Deref(user, 0) == 0 && !ptr.Deref(nonRoot, false)
}

// hostLineOverhead bounds what a line of the hostfile or of discover_hosts.sh holds besides the job's name and namespace.
const hostLineOverhead = 48

func (f *checker) worker(job *v2beta1.MPIJob, worker *v2beta1.ReplicaSpec) {
	at := workerPath.Child("replicas")
	atLeast(f, at, worker.Replicas, 1)
	// Both files list every worker, and share one ConfigMap.
	most := corev1.MaxSecretSize / (2 * (2*len(job.Name) + len(job.Namespace) + hostLineOverhead))
	if replicas := workerCount(&job.Spec); int(replicas) > most {
		f.invalid(at, replicas, "must be at most %d for a job of this name, so that the hostfile fits in a ConfigMap", most)
	}
	containers := worker.Template.Spec.Containers
	if job.Spec.LaunchMode == v2beta1.LaunchModeExec && len(containers) > 0 && len(containers[0].Command) == 0 && len(containers[0].Args) > 0 {
		f.Warn(workerPath.Child("template", "spec", "containers").Index(0).Child("args"),
			"has no effect: under exec launch a worker with no command sleeps")
	}
}

func (f *checker) notReserved(at *field.Path, value string, reserved []string) {
	if slices.Contains(reserved, value) {
		f.invalid(at, value, "is taken by what the controller adds to the pod: choose another")
	}
}
