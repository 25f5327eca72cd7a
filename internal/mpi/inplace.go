package mpi

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// inPlaceAnnotation holds the value of status.attempt.inPlace at which a worker was created or last had its ranks killed.
// That field counts the restarts in place, which replace the launcher but keep the worker pods.
const inPlaceAnnotation = "mlplane.io/restarts-in-place"

// killRanksScript kills the processes for which the shell function is_rank succeeds, and fails if any survive.
// The fields of /proc/PID/stat after the command name are the state, the parent, the process group and the session.
const killRanksScript = `
read -r stat </proc/$$/stat || exit
set -- ${stat##*) }
own_session=$4
for try in 1 2 3 4 5 6 7 8 9 10; do
  found=
  for process in /proc/[0-9]*; do
    { read -r stat <$process/stat; } 2>/dev/null || continue
    set -- ${stat##*) }
    if [ "$1" != Z ] && [ "$4" != "$own_session" ] && [ $process != /proc/1 ] && is_rank $process "$4"; then
      found=1
      kill -KILL ${process#/proc/} 2>/dev/null
    fi
  done
  [ -n "$found" ] || exit 0
  sleep 1
done
exit 1
`

const (
	// sshd sets SSH_CONNECTION for everything that it starts, and does not have it itself.
	isSSHRank = `is_rank() { case $(cat $1/environ 2>/dev/null) in *SSH_CONNECTION=*) ;; *) false ;; esac; }`
	// The container runtime starts each exec in a new session. The container's own command is in session 1.
	isExecRank = `is_rank() { [ "$2" != 1 ]; }`
)

// KillRanks returns the exec request that ends what an earlier launcher left running in a worker.
func (j Job) KillRanks() *corev1.PodExecOptions {
	isRank := isSSHRank
	if j.execLaunch() {
		isRank = isExecRank
	}
	return &corev1.PodExecOptions{
		Container: j.mainContainer(v2beta1.RoleWorker), Command: []string{"/bin/sh", "-c", isRank + killRanksScript}, Stderr: true,
	}
}

// MarkRanksKilled records on a worker that it has no ranks left from an earlier launcher.
func (j Job) MarkRanksKilled(pod *corev1.Pod) {
	if j.Status.Attempt.InPlace > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, inPlaceAnnotation, strconv.Itoa(int(j.Status.Attempt.InPlace)))
	}
}

func (j Job) mayHaveOldRanks(pod *corev1.Pod) bool {
	return numberAnnotation(pod, inPlaceAnnotation) != j.Status.Attempt.InPlace
}
