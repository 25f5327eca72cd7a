package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// idleSeconds is how long a server is observed. Memory varies with garbage collection, so the median is reported.
const idleSeconds = 45

// lastRelease is the baseline for memory.
const lastRelease = "mlplane-c774b7c"

// releaseAndCurrent prepares two servers: the last release, and the binary under test.
func releaseAndCurrent(b *testing.B, release, current harness.ServerOptions) []*harness.Server {
	return []*harness.Server{serverFromCopy(b, harness.Tool(b, lastRelease), release), serverFromCopy(b, harness.Binary(b), current)}
}

// serverFromCopy runs a new copy of a binary, because resident memory depends on how the binary got into the page cache.
func serverFromCopy(b *testing.B, binary string, options harness.ServerOptions) *harness.Server {
	path := filepath.Join(b.TempDir(), "mlplane")
	harness.Check(b, os.WriteFile(path, []byte(harness.Read(b, binary)), 0o700))
	server := harness.NewServer(b, options)
	process := harness.NewProcess(b, path, server.Args...)
	process.Env, server.Process = server.Env, process
	return server
}

var versions = []string{lastRelease, "current"}

// BenchmarkHeap uses new servers, because in a used one the new jobs would displace the history in the watch cache.
func BenchmarkHeap(b *testing.B) {
	row := table(b, "Heap per stored job", "Version\tKiB")
	options := harness.ServerOptions{Args: harness.WithoutControllers()}
	for i, server := range releaseAndCurrent(b, options, options) {
		server.Start(b)
		row("%s\t%.1f", versions[i], heapPerJob(b, server.Access, newJobs(b, server.Access, v2beta1.GroupName, "default")))
		server.Stop(b)
	}
	r := startComparison(b, oneMember)
	row("A CRD in kube-apiserver, without its etcd\t%.1f", heapPerJob(b, r.cluster.Access, newJobs(b, r.cluster.Access, crdGroup, "default")))
}

// heapPerJob stores -objects jobs, and returns by how many KiB each grew the server's heap.
func heapPerJob(b *testing.B, server *harness.Access, j jobs) float64 {
	// The first request builds the kind's schemas, which must not count as memory per object.
	harness.Check(b, j.create(*objects))
	harness.Check(b, j.remove(*objects))
	before := heapOf(b, server)
	forEach(b, 0, *objects, 4*clients, j.create)
	return (heapOf(b, server) - before) / float64(*objects) / 1024
}

// BenchmarkIdle starts servers with all their controllers: alone, behind an empty cluster, and behind a busy one.
func BenchmarkIdle(b *testing.B) {
	busy := harness.StartCluster(b)
	addUnrelated(b, busy)
	servers := slices.Concat(
		releaseAndCurrent(b, harness.ServerOptions{}, harness.ServerOptions{}),
		releaseAndCurrent(b, harness.ServerOptions{Host: harness.StartCluster(b)}, harness.ServerOptions{Host: harness.StartCluster(b)}),
		[]*harness.Server{serverFromCopy(b, harness.Binary(b), harness.ServerOptions{Host: busy})},
	)
	titles := []string{
		"None\t" + versions[0], "None\t" + versions[1], "Empty\t" + versions[0], "Empty\t" + versions[1],
		"5,000 pods, 2,000 Secrets, 2,000 ConfigMaps\t" + versions[1],
	}
	startup := make([]time.Duration, len(servers))
	for i, server := range servers {
		began := time.Now()
		for server.Launch(b); !strings.Contains(server.Log(), "mlplane is serving"); time.Sleep(10 * time.Millisecond) {
			if server.Exited() {
				b.Fatal("the server exited during startup")
			}
		}
		startup[i] = time.Since(began)
	}
	resident, anonymous := make([][idleSeconds]float64, len(servers)), make([][idleSeconds]float64, len(servers))
	for second := range idleSeconds {
		time.Sleep(time.Second)
		for i, server := range servers {
			resident[i][second], anonymous[i][second] = memoryOf(b, server.ID())
		}
	}
	row := table(b, "An idle server with embedded etcd", "Host\tVersion\tReady in\tResident MiB\tOf these, not a file\tPeak\tLive heap")
	for i, server := range servers {
		server.Connect(b)
		row("%s\t%.2f s\t%.0f\t%.0f\t%.0f\t%.1f", titles[i], startup[i].Seconds(),
			median(resident[i][:]), median(anonymous[i][:]), slices.Max(resident[i][:]), heapOf(b, server.Access)/mebibyte)
	}
}

func addUnrelated(b *testing.B, cluster *harness.Cluster) {
	namespace, content := cluster.Namespace(b), map[string]string{"content": strings.Repeat("x", 2048)}
	add := func(count int, build func(metav1.ObjectMeta) client.Object) {
		forEach(b, 0, count, concurrentPosts, func(number int) error {
			return cluster.Client.Create(b.Context(), build(metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("unrelated-", number)}))
		})
	}
	add(5000, func(meta metav1.ObjectMeta) client.Object {
		return &corev1.Pod{ObjectMeta: meta, Spec: *template().Spec.MPIReplicaSpecs.Launcher.Template.Spec.DeepCopy()}
	})
	add(2000, func(meta metav1.ObjectMeta) client.Object {
		return &corev1.Secret{ObjectMeta: meta, StringData: content}
	})
	add(2000, func(meta metav1.ObjectMeta) client.Object { return &corev1.ConfigMap{ObjectMeta: meta, Data: content} })
}
