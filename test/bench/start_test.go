package bench

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// concurrentPosts is how many plain POSTs are in flight at once.
const concurrentPosts = 64

// BenchmarkStart times jobs from their submission until all their pods exist, the launchers' included.
func BenchmarkStart(b *testing.B) {
	r := startFixture(b, oneMember, harness.ServerOptions{})
	row := table(b, "Seconds until all pods exist", "Jobs × workers\tPlain POSTs\tmlplane\tRatio")
	for _, size := range []struct{ jobs, workers int }{{1, 256}, {200, 4}} {
		var plain, ours time.Duration
		for range *rounds {
			plain += r.timeStart(b, size.jobs, size.workers, r.postChildren)
			ours += r.timeStart(b, size.jobs, size.workers, postJobs)
		}
		row("%d × %d\t%.2f\t%.2f\t%.2f×", size.jobs, size.workers,
			plain.Seconds()/float64(*rounds), ours.Seconds()/float64(*rounds), ours.Seconds()/plain.Seconds())
	}
}

// starter prepares the start of the jobs, and returns the part to be timed.
type starter func(*testing.B, jobs, []*v2beta1.MPIJob) func()

func (r fixture) timeStart(b *testing.B, count, workers int, prepare starter) time.Duration {
	j := newJobs(b, r.cluster.Access, v2beta1.GroupName, r.cluster.Namespace(b))
	all := make([]*v2beta1.MPIJob, count)
	for number := range all {
		all[number] = j.job(number)
		all[number].Spec.MPIReplicaSpecs.Worker.Replicas = new(int32(workers))
	}
	return r.timeUntilPodsAdded(b, j.namespace, count*(workers+1), prepare(b, j, all))
}

func (r fixture) timeUntilPodsAdded(b *testing.B, namespace string, count int, start func()) time.Duration {
	pods := r.watchPods(b, namespace)
	defer pods.Stop()
	done := make(chan error, 1)
	go func() { done <- waitForAdded(pods, count) }()

	r.waitForIdle(b, time.Second)
	began := time.Now()
	start()
	harness.Check(b, <-done)
	return time.Since(began)
}

// watchPods resumes when the host drops a watcher that falls behind a burst.
func (r fixture) watchPods(b *testing.B, namespace string) watch.Interface {
	pods := metadata.NewForConfigOrDie(r.cluster.Config).Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace)
	now, err := pods.List(b.Context(), metav1.ListOptions{})
	harness.Check(b, err)
	events, err := watchtools.NewRetryWatcherWithContext(b.Context(), now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	harness.Check(b, err)
	return events
}

func waitForAdded(events watch.Interface, missing int) error {
	for event := range events.ResultChan() {
		if event.Type == watch.Added {
			if missing--; missing == 0 {
				return nil
			}
		}
	}
	return fmt.Errorf("the watch ended with %d pods missing", missing)
}

func postJobs(b *testing.B, j jobs, all []*v2beta1.MPIJob) func() {
	return func() {
		forEach(b, 0, len(all), concurrentPosts, func(number int) error { return j.post(all[number]) })
	}
}

func (r fixture) postChildren(b *testing.B, _ jobs, all []*v2beta1.MPIJob) func() {
	children := r.buildChildren(b, all...)
	return func() { r.createAll(b, children) }
}

func (r fixture) createAll(b *testing.B, objects []client.Object) {
	forEach(b, 0, len(objects), concurrentPosts, func(i int) error { return r.cluster.Client.Create(b.Context(), objects[i]) })
}

// buildChildren stores the jobs, and returns what the controller would create for them.
func (r fixture) buildChildren(b *testing.B, all ...*v2beta1.MPIJob) (children []client.Object) {
	for _, stored := range all {
		// The children need an owner, which the controller must leave alone.
		stored.Spec.RunPolicy.ManagedBy = new(v2beta1.ManagedByMultiKueue)
		harness.Check(b, r.cluster.Client.Create(b.Context(), stored))
		job := mpi.Job{MPIJob: stored}
		plan := job.Plan(job.Observe(nil, nil), time.Now())
		for _, dependency := range plan.Dependencies {
			if dependency.Mutate != nil && !dependency.UpdateOnly {
				harness.Check(b, dependency.Mutate())
				children = append(children, dependency.Object)
			}
		}
		children = append(children, plan.Launcher)
		for _, index := range plan.Workers {
			children = append(children, job.WorkerPod(index))
		}
	}
	for _, child := range children {
		// The controller would otherwise watch them.
		for key := range mpi.ChildLabels {
			child.GetLabels()[key] = "unwatched"
			switch child := child.(type) {
			case *batchv1.Job:
				child.Spec.Template.Labels[key] = "unwatched"
			case *corev1.Service:
				child.Spec.Selector[key] = "unwatched"
			}
		}
	}
	return children
}
