package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const nodeName = "node"

// The status patches with which a kubelet would report on a pod. The verb takes the main container's name.
const (
	podRunning = `{"status": {"phase": "Running", "podIP": "10.1.0.1", "conditions": [{"type": "Ready", "status": "True"}],
		"containerStatuses": [{"name": %q, "ready": true, "state": {"running": {}}}]}}`
	podSucceeded = `{"status": {"phase": "Succeeded", "conditions": null,
		"containerStatuses": [{"name": %q, "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}]}}`
	podFailed = `{"status": {"phase": "Failed", "conditions": null,
		"containerStatuses": [{"name": %q, "state": {"terminated": {"exitCode": 1, "reason": "Error"}}}]}}`
)

func (r fixture) setStatus(b *testing.B, pod *corev1.Pod, status string) error {
	return r.cluster.Client.Status().Patch(b.Context(), pod, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, status, pod.Spec.Containers[0].Name)))
}

// awaitPods waits until that many pods match the options.
func (r fixture) awaitPods(b *testing.B, count int, options ...client.ListOption) []corev1.Pod {
	var pods corev1.PodList
	harness.Eventually(b, func() error {
		harness.Check(b, r.cluster.Client.List(b.Context(), &pods, options...))
		if len(pods.Items) != count {
			return fmt.Errorf("%d of %d pods exist", len(pods.Items), count)
		}
		return nil
	})
	return pods.Items
}

// runPods waits for that many pending pods, and reports them as running.
func (r fixture) runPods(b *testing.B, namespace string, count int) []corev1.Pod {
	pods := r.awaitPods(b, count, client.InNamespace(namespace), client.MatchingFields{"status.phase": string(corev1.PodPending)})
	forEach(b, 0, count, clients, func(i int) error { return r.setStatus(b, &pods[i], podRunning) })
	return pods
}

// startKubelet adds a Node that answers each request for a log with that many new lines. It returns the count of those requests.
func (r fixture) startKubelet(b *testing.B, lines int) *atomic.Int64 {
	var reads atomic.Int64
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reads.Add(1)
		for step := range lines {
			fmt.Fprintf(w, "%s epoch 1 step %d loss 0.4375 accuracy 0.8125 images/s 2304\n", time.Now().UTC().Format(time.RFC3339Nano), step)
		}
	}))
	b.Cleanup(kubelet.Close)
	harness.AddNode(b, r.cluster.Client, metav1.ObjectMeta{Name: nodeName}, kubelet.Listener.Addr().(*net.TCPAddr).Port)
	return &reads
}

// jobOnNode returns a job with one worker, whose pods need neither a scheduler nor a kubelet to confirm their deletion.
func (j jobs) jobOnNode(number int) *v2beta1.MPIJob {
	job := j.job(number)
	job.Spec.MPIReplicaSpecs.Worker.Replicas = new(int32(1))
	for _, role := range []*v2beta1.ReplicaSpec{job.Spec.MPIReplicaSpecs.Launcher, job.Spec.MPIReplicaSpecs.Worker} {
		role.Template.Spec.NodeName, role.Template.Spec.TerminationGracePeriodSeconds = nodeName, new(int64(0))
	}
	return job
}

// awaitRunningJobs waits until exactly that many of the namespace's jobs are running.
func (r fixture) awaitRunningJobs(b *testing.B, namespace string, count int) {
	harness.Eventually(b, func() error {
		found := &metav1.PartialObjectMetadataList{}
		found.SetGroupVersionKind(v2beta1.SchemeGroupVersion.WithKind("MPIJobList"))
		harness.Check(b, r.server.Client.List(b.Context(), found, client.InNamespace(namespace), client.MatchingFields{"status.state": v2beta1.JobRunning}))
		if len(found.Items) != count {
			return fmt.Errorf("%d of %d jobs are running", len(found.Items), count)
		}
		return nil
	})
}
