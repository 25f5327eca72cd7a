//go:build slow

package mpijob

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// useScheduler runs the real scheduler, and the server with its default timings, for one test that must not be parallel.
func useScheduler(t *testing.T) {
	restartWith(t, "--mpijob-restart-backoff=5s")
	harness.NewProcess(t, harness.Tool(t, "kube-scheduler"), "--kubeconfig", cluster().Kubeconfig, "--leader-elect=false", "--secure-port=0").Launch(t)
}

// pool is a set of Nodes whose simulated kubelets start the pods that the scheduler binds.
type pool struct {
	demo
	stopLease map[string]func()
	// dead and bad hold node names. A dead node does nothing, and a bad one fails every pod.
	dead, bad *sync.Map
}

func newPool(t *testing.T, nodes int) pool {
	p := pool{newDemo(t), map[string]func(){}, &sync.Map{}, &sync.Map{}}
	for range nodes {
		p.grow()
	}
	harness.Every(p, 200*time.Millisecond, func(ctx context.Context) {
		var pods corev1.PodList
		// The next run retries whatever fails.
		_ = p.client.List(ctx, &pods, client.InNamespace(p.namespace))
		for i := range pods.Items {
			_ = p.syncPod(ctx, &pods.Items[i])
		}
	})
	return p
}

func (p pool) grow() {
	name := fmt.Sprint(p.namespace, "-", len(p.stopLease))
	p.stopLease[name] = p.addNode(name, harness.FreePort(p))
}

func (p pool) syncPod(ctx context.Context, pod *corev1.Pod) error {
	_, dead := p.dead.Load(pod.Spec.NodeName)
	_, bad := p.bad.Load(pod.Spec.NodeName)
	switch {
	case dead || pod.Spec.NodeName == "":
		return nil
	case pod.DeletionTimestamp != nil:
		return p.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case bad:
		failed(1, "Error", "CUDA error")(pod)
	case pod.Status.Phase != corev1.PodPending:
		return nil
	case pod.Labels[v2beta1.JobRoleLabel] == "worker" || allowedToStart(pod):
		running(pod)
	default:
		assignPodIP(pod)
	}
	return p.client.Status().Update(ctx, pod)
}

func (p pool) createJob(workers int, spec string) {
	pod := "template: {spec: {terminationGracePeriodSeconds: 5, nodeSelector: {" + poolLabel + ": " + p.namespace + "}, " +
		"containers: [{name: main, image: mpi, resources: {limits: {nvidia.com/gpu: 1}}}]}}"
	p.create("v2beta1", spec, fmt.Sprintf("mpiReplicaSpecs: {Launcher: {%s}, Worker: {replicas: %d, %[1]s}}", pod, workers))
}

func TestWithTheSchedulerAndTheNodeController(t *testing.T) {
	useScheduler(t)
	for _, role := range []string{"worker", "launcher"} {
		t.Run("the "+role+"'s node dies", func(t *testing.T) {
			t.Parallel()
			p := newPool(t, 4)
			// gang is the failure policy RestartGang, which replaces every pod.
			p.createJob(2, gang)
			p.job(is(v2beta1.JobRunning))
			node := p.pods(role)[0].Spec.NodeName
			p.dead.Store(node, nil)
			p.stopLease[node]()
			notReadyAt := condition.Find(p.job(notReady("NodeNotReady", node)).Status.Conditions, condition.Ready).LastTransitionTime
			status := p.job(is(v2beta1.JobRunning)).Status
			t.Logf("running again %s after the job became not ready", status.History[1].RunningTime.Sub(notReadyAt.Time))
			// History has one record for each run of the job. Attempt.Retries is how much of backoffLimit is used.
			cause := status.History[0].Cause
			p.equal("cause and retries", []any{cause.Reason, cause.Node, status.Attempt.Retries}, []any{"NodeLost", node, 0})
		})
	}
	t.Run("one node fails every pod", func(t *testing.T) {
		t.Parallel()
		p := newPool(t, 6)
		p.createJob(4, gang)
		p.job(is(v2beta1.JobRunning))
		node := p.worker(0).Spec.NodeName
		p.bad.Store(node, nil)
		p.job(notReady("WaitingForBackoff", node))
		status := p.job(is(v2beta1.JobRunning)).Status
		p.equal("retries and failed nodes", []any{status.Attempt.Retries, status.Recovery.FailedNodes}, "[1 [{"+node+" 1}]]")
	})
	t.Run("three of seven workers fit", func(t *testing.T) {
		t.Parallel()
		p := newPool(t, 3)
		p.createJob(7, "{launcherCreationPolicy: WaitForWorkersReady, runPolicy: {backoffLimit: 0, partialPlacementTimeoutSeconds: 15}}")
		p.job(notReady("only 3 of 7 workers"))
		p.eventually("the workers are gone", func() bool { return len(p.pods("worker")) == 0 })
		for range 5 {
			p.grow()
		}
		p.job(is(v2beta1.JobRunning))
		// Released means that the pods were deleted after partialPlacementTimeoutSeconds.
		p.equal("history shows the outcome Released", strings.Contains(cluster().Plugin(t, "", "history", "-n", p.namespace, "demo"), "Released"), true)
	})
}
