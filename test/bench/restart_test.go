package bench

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const gangWorkers = 256

// BenchmarkGangRestart times a job from the failure of a worker until all its new pods exist. Its pods have no node, so deletions are immediate.
func BenchmarkGangRestart(b *testing.B) {
	r := startFixture(b, oneMember, harness.ServerOptions{Args: []string{"--mpijob-restart-backoff=0"}})
	var plain, ours time.Duration
	for range *rounds {
		plain += r.timeRestart(b, r.replaceChildren)
		ours += r.timeRestart(b, r.failWorker)
	}
	table(b, "Seconds until all new pods exist", "Workers\tPlain deletes and creates\tmlplane\tRatio")(
		"%d\t%.2f\t%.2f\t%.2f×", gangWorkers, plain.Seconds()/float64(*rounds), ours.Seconds()/float64(*rounds), ours.Seconds()/plain.Seconds())
}

// timeRestart calls prepare, which runs the job and returns the part to be timed.
func (r fixture) timeRestart(b *testing.B, prepare func(*testing.B, *v2beta1.MPIJob) func()) time.Duration {
	job := jobs{group: v2beta1.GroupName, namespace: r.cluster.Namespace(b)}.job(0)
	job.Spec.MPIReplicaSpecs.Worker.Replicas = new(int32(gangWorkers))
	job.Spec.RunPolicy.FailurePolicy = &v2beta1.FailurePolicy{Action: v2beta1.FailureActionRestartGang}
	return r.timeUntilPodsAdded(b, job.Namespace, gangWorkers+1, prepare(b, job))
}

func (r fixture) failWorker(b *testing.B, job *v2beta1.MPIJob) func() {
	harness.Check(b, r.cluster.Client.Create(b.Context(), job))
	pods := r.runPods(b, job.Namespace, gangWorkers+1)
	r.awaitRunningJobs(b, job.Namespace, 1)
	return func() { harness.Check(b, r.setStatus(b, &pods[gangWorkers], podFailed)) }
}

func (r fixture) replaceChildren(b *testing.B, job *v2beta1.MPIJob) func() {
	children := r.buildChildren(b, job)
	var gang []client.Object
	for _, child := range children {
		switch child.(type) {
		case *corev1.Pod, *batchv1.Job:
			gang = append(gang, child.DeepCopyObject().(client.Object))
		}
	}
	r.createAll(b, children)
	r.runPods(b, job.Namespace, gangWorkers+1)
	return func() {
		forEach(b, 0, len(gang), concurrentPosts, func(i int) error {
			return r.cluster.Client.Delete(b.Context(), gang[i], client.PropagationPolicy(metav1.DeletePropagationBackground))
		})
		r.createAll(b, gang)
	}
}
