package mpi

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	// A pod can outlive an attempt (one run of the job, between two restarts), so these two values are annotations, which the controller updates and the downward API exposes.
	attemptNumberAnnotation = "mlplane.io/attempt-number"
	envFileAnnotation       = "mlplane.io/env"

	attemptVariable = "MLPLANE_ATTEMPT"
	// The rendezvous port changes with each gang restart, so that ranks which survive a partition cannot join the new attempt.
	firstRendezvousPort = 29500
	rendezvousPorts     = 100
)

// rankVariables returns the variables that torchrun reads, under the names that Kubeflow Trainer also sets.
func (j Job) rankVariables(pod *corev1.Pod) []corev1.EnvVar {
	hosts, first := j.Workers(), j.workerName(0)
	if j.launcherRunsRanks() {
		hosts, first = hosts+1, j.LauncherName()
	}
	if hosts == 0 {
		return nil
	}
	// Attempt.Workers counts how often all workers have been replaced.
	variables := []corev1.EnvVar{
		{Name: "PET_NNODES", Value: strconv.Itoa(hosts)},
		{Name: "PET_NPROC_PER_NODE", Value: j.slots()},
		{Name: "PET_MASTER_ADDR", Value: j.dnsName(first)},
		{Name: "PET_MASTER_PORT", Value: strconv.Itoa(firstRendezvousPort + int(j.Status.Attempt.Workers)%rendezvousPorts)},
	}
	if rank := pod.Labels[v2beta1.ReplicaIndexLabel]; rank != "" {
		variables = append(variables, corev1.EnvVar{Name: "PET_NODE_RANK", Value: rank})
	}
	return variables
}

// addRankEnv sets the variables in the main container, and also mounts them as a file, because sshd does not pass them on to ranks.
func (j Job) addRankEnv(pod *corev1.Pod, main *corev1.Container) {
	attempt := corev1.EnvVar{Name: attemptVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: annotationField(attemptNumberAnnotation)}}
	addEnv(main, append(j.rankVariables(pod), attempt)...)
	mount(&pod.Spec, main, v2beta1.EnvVolume, v2beta1.EnvMountPath, annotationVolume("env", envFileAnnotation))
	j.setRankAnnotations(pod)
}

func (j Job) setRankAnnotations(pod *corev1.Pod) {
	number := strconv.Itoa(int(j.currentAttempt().Number))
	role := roleOf(pod)
	own := j.replicaSpec(role).Template.Spec.Containers[j.mainIndex(role)].Env
	var file strings.Builder
	for _, variable := range append(j.rankVariables(pod), corev1.EnvVar{Name: attemptVariable, Value: number}) {
		for _, override := range own {
			if override.Name == variable.Name {
				variable = override
			}
		}
		// Only the kubelet can resolve a reference, so such a variable is left out.
		if variable.ValueFrom == nil && !strings.Contains(variable.Value, "$(") {
			fmt.Fprintf(&file, "export %s='%s'\n", variable.Name, strings.ReplaceAll(variable.Value, "'", `'\''`))
		}
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, attemptNumberAnnotation, number)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, envFileAnnotation, file.String())
}

// hasOldAttemptNumber is false for a pod that has no number, such as one that an earlier release created.
func (j Job) hasOldAttemptNumber(pod *corev1.Pod) bool {
	number := numberAnnotation(pod, attemptNumberAnnotation)
	return number != 0 && number != j.currentAttempt().Number
}

func annotationField(key string) *corev1.ObjectFieldSelector {
	return &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + key + "']"}
}

func annotationVolume(file, key string) corev1.VolumeSource {
	return corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{Path: file, FieldRef: annotationField(key)}},
	}}
}
