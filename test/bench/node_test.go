//go:build e2e

package bench

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const (
	// hostAddress is where pods reach the machine that runs the emulated node.
	hostAddress = "10.0.0.1"
	nodeImage   = "test.local/mpi:1"
	nodeWorkers = 4
	// settleTime lets the kubelet finish its work on earlier pods.
	settleTime = 5 * time.Second
)

// realNode is the cluster of hack/vmcluster. Its containers connect to listener when they start, so that one clock times everything.
type realNode struct {
	*harness.Access
	listener *net.TCPListener
}

func BenchmarkOnTheNode(b *testing.B) {
	kubeconfig := os.Getenv("KUBECONFIG")
	server := harness.NewServer(b, harness.ServerOptions{Args: []string{
		"--kubeconfig", kubeconfig, "--register-host", hostAddress, "--bind-address", hostAddress, "--mpijob-restart-backoff=0",
	}})
	server.Launch(b)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(hostAddress)})
	harness.Check(b, err)
	defer listener.Close()
	var n realNode
	harness.Eventually(b, func() error {
		n = realNode{harness.NewAccess(b, kubeconfig), listener}
		return n.Client.List(b.Context(), &v2beta1.MPIJobList{})
	})

	b.Run("start", func(b *testing.B) {
		var bare, ours []float64
		for range *rounds {
			bare, ours = append(bare, n.timeBarePod(b)), append(ours, n.timeLauncher(b))
		}
		row := table(b, "Seconds until the command runs", "From\tMedian\tEach round")
		row("The creation of a bare pod\t%.2f\t%.2f", median(bare), bare)
		row("The last worker's readiness\t%.2f\t%.2f", median(ours), ours)
	})
	b.Run("restart", func(b *testing.B) {
		gang, inPlace := n.timeRestarts(b, v2beta1.FailureActionRestartGang), n.timeRestarts(b, v2beta1.FailureActionRestartInPlace)
		row := table(b, "Seconds from a rank's failure until all ranks run", "Action\tMedian\tRatio\tEach round")
		row("RestartGang\t%.2f\t\t%.2f", median(gang), gang)
		row("RestartInPlace\t%.2f\t%.2f×\t%.2f", median(inPlace), median(gang)/median(inPlace), inPlace)
	})
}

// connect is a shell command that stays connected to the listener, and fails once that closes the connection.
func (n realNode) connect() string {
	return "nc " + hostAddress + " " + strconv.Itoa(n.listener.Addr().(*net.TCPAddr).Port) + "; exit 1"
}

func (n realNode) accept(b *testing.B, count int) (connections []net.Conn) {
	harness.Check(b, n.listener.SetDeadline(time.Now().Add(3*time.Minute)))
	for range count {
		connection, err := n.listener.Accept()
		harness.Check(b, err)
		b.Cleanup(func() { connection.Close() })
		connections = append(connections, connection)
	}
	return connections
}

func podSpec(command ...string) corev1.PodSpec {
	return corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(1)), Containers: []corev1.Container{{Name: "main", Image: nodeImage, Command: command}}}
}

func nodeJob(workers int32, command ...string) *v2beta1.MPIJob {
	return &v2beta1.MPIJob{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "job"}, Spec: v2beta1.MPIJobSpec{MPIReplicaSpecs: v2beta1.ReplicaSpecs{
		Launcher: &v2beta1.ReplicaSpec{Template: corev1.PodTemplateSpec{Spec: podSpec(command...)}},
		Worker:   &v2beta1.ReplicaSpec{Replicas: &workers, Template: corev1.PodTemplateSpec{Spec: podSpec()}},
	}}}
}

// create returns a function that deletes the object, and waits until no pod is left.
func (n realNode) create(b *testing.B, object client.Object) (remove func()) {
	harness.Check(b, n.Client.Create(b.Context(), object))
	return func() {
		harness.Check(b, n.Client.Delete(b.Context(), object))
		n.awaitPods(b, 0, func(corev1.Pod) bool { return true })
		time.Sleep(settleTime)
	}
}

func (n realNode) awaitPods(b *testing.B, count int, matches func(corev1.Pod) bool) {
	harness.Eventually(b, func() error {
		var pods corev1.PodList
		harness.Check(b, n.Client.List(b.Context(), &pods, client.InNamespace("default")))
		if found := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !matches(pod) }); len(found) != count {
			return fmt.Errorf("%d pods match, want %d", len(found), count)
		}
		return nil
	})
}

func (n realNode) timeBarePod(b *testing.B) float64 {
	began := time.Now()
	defer n.create(b, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "bare"}, Spec: podSpec("sh", "-c", n.connect())})()
	n.accept(b, 1)
	return time.Since(began).Seconds()
}

// timeLauncher keeps the only worker unready, with a readiness gate, until the launcher waits for it.
func (n realNode) timeLauncher(b *testing.B) float64 {
	job := nodeJob(1, "sh", "-c", n.connect())
	job.Spec.MPIReplicaSpecs.Worker.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/open"}}
	defer n.create(b, job)()
	n.awaitPods(b, 2, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning || len(pod.Status.InitContainerStatuses) > 0 && pod.Status.InitContainerStatuses[0].State.Running != nil
	})
	time.Sleep(settleTime)
	worker := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "job-worker-0"}}
	changes, err := n.Client.Watch(b.Context(), &corev1.PodList{}, client.InNamespace(worker.Namespace), client.MatchingFields{"metadata.name": worker.Name})
	harness.Check(b, err)
	defer changes.Stop()
	harness.Check(b, n.Client.Status().Patch(b.Context(), worker,
		client.RawPatch(types.StrategicMergePatchType, []byte(`{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`))))
	for change := range changes.ResultChan() {
		if slices.ContainsFunc(change.Object.(*corev1.Pod).Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			break
		}
	}
	began := time.Now()
	n.accept(b, 1)
	return time.Since(began).Seconds()
}

func (n realNode) timeRestarts(b *testing.B, action v2beta1.FailureAction) (seconds []float64) {
	job := nodeJob(nodeWorkers, "mpirun", "--allow-run-as-root", "sh", "-c", n.connect())
	job.Spec.RunPolicy = v2beta1.RunPolicy{BackoffLimit: new(int32(*rounds)), FailurePolicy: &v2beta1.FailurePolicy{Action: action}}
	defer n.create(b, job)()
	ranks := n.accept(b, nodeWorkers)
	for range *rounds {
		time.Sleep(settleTime)
		began := time.Now()
		harness.Check(b, ranks[0].Close())
		ranks = n.accept(b, nodeWorkers)
		seconds = append(seconds, time.Since(began).Seconds())
	}
	return seconds
}
