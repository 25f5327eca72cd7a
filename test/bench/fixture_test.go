package bench

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// store is where mlplane keeps its objects.
type store string

const (
	oneMember    store = "one member"
	threeMembers store = "three members"
	externalEtcd store = "external etcd"
)

// fixture is a control plane with mlplane behind it. The control plane's etcd has as many members as mlplane's.
type fixture struct {
	cluster *harness.Cluster
	// server is the replica to which the host sends requests.
	server *harness.Server
	// replicas and etcd hold the process IDs of every mlplane replica, and of every etcd that is not embedded.
	replicas, etcd []int
}

func startFixture(b *testing.B, store store, options harness.ServerOptions) fixture {
	var r fixture
	startEtcd := func(size int) string {
		members, servers := harness.StartEtcd(b, size)
		for _, member := range members {
			r.etcd = append(r.etcd, member.ID())
		}
		return servers
	}
	if store == threeMembers {
		r.cluster = harness.StartClusterOn(b, startEtcd(3))
		r.startReplicas(b, options)
		return r
	}
	r.cluster = harness.StartClusterOn(b, startEtcd(1))
	if options.Host = r.cluster; store == externalEtcd {
		options.Args = append(options.Args, "--etcd-servers", startEtcd(1))
	}
	r.server = harness.StartServer(b, options)
	r.replicas = []int{r.server.ID()}
	return r
}

// startReplicas registers the second replica. The first founds the cluster and leads it, so requests go to a follower, as most do behind a Service.
func (r *fixture) startReplicas(b *testing.B, options harness.ServerOptions) {
	addresses, port, peerPort := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}, strconv.Itoa(harness.FreePort(b)), harness.FreePort(b)
	var peers []string
	for _, address := range addresses {
		peers = append(peers, fmt.Sprintf("https://%s:%d", address, peerPort))
	}
	var servers []*harness.Server
	for i, address := range addresses {
		server := harness.NewServer(b, harness.ServerOptions{Host: r.cluster, Env: options.Env, Args: append([]string{
			"--bind-address", address, "--secure-port", port, "--register-host", addresses[1], "--etcd-peers", strings.Join(peers, ","), "--etcd-peer-url", peers[i],
		}, options.Args...)})
		server.URL = "https://" + address + ":" + port
		server.Launch(b)
		servers, r.replicas = append(servers, server), append(r.replicas, server.ID())
	}
	for _, server := range servers {
		harness.Eventually(b, func() error { return harness.Missing(server.Log(), "mlplane is serving") })
	}
	r.server = servers[1]
	r.server.Connect(b)
	harness.Eventually(b, func() error {
		if voters := sumOf(b, r.server.Access, `mlplane_etcd_members\{role="voter"\}`); voters != 3 {
			return fmt.Errorf("%v members vote", voters)
		}
		return nil
	})
	r.cluster.AwaitAggregation(b)
}

// startComparison also serves the CRD. The CRD has no controller, so mlplane's are disabled too.
func startComparison(b *testing.B, store store) fixture {
	r := startFixture(b, store, harness.ServerOptions{Args: harness.WithoutControllers()})
	r.cluster.InstallCRD(b, baselineCRD(b, r.server))
	// The garbage collector finds a new kind within 30 s, and from then on watches it.
	harness.Eventually(b, func() error { return r.watchedByGarbageCollector(b, crdGroup, v2beta1.GroupName) })
	return r
}

// cpu counts every process that serves a request, whichever backend that goes to.
func (r fixture) cpu(b *testing.B, work func()) time.Duration {
	return cpuOf(b, slices.Concat([]int{r.cluster.ProcessID(b, "kube-apiserver")}, r.etcd, r.replicas), work)
}

// cost is the CPU time of work and of the background work that it causes, which would otherwise be charged to the next backend.
func (r fixture) cost(b *testing.B, work func()) time.Duration {
	return r.cpu(b, func() {
		work()
		r.waitForIdle(b, 100*time.Millisecond)
	})
}

// waitForIdle returns once the servers have been nearly idle for a period.
func (r fixture) waitForIdle(b *testing.B, period time.Duration) {
	for deadline := time.Now().Add(2 * time.Minute); r.cpu(b, func() { time.Sleep(period) }) > period/8+time.Duration(len(r.replicas)-1)*period/16; {
		if time.Now().After(deadline) {
			b.Fatal("the servers did not become idle")
		}
	}
}

// The backends of a comparison.
const (
	crd = iota
	throughHost
	direct
)

// backends returns a user's clients for the jobs in a namespace.
func (r fixture) backends(b *testing.B, user *harness.Access, namespace string) []jobs {
	return []jobs{
		crd:         newJobs(b, user, crdGroup, namespace),
		throughHost: newJobs(b, user, v2beta1.GroupName, namespace),
		direct:      newJobs(b, r.server.Directly(b, user), v2beta1.GroupName, namespace),
	}
}

// rotate changes the order with each round, so that no backend always runs after the same other backend.
func rotate(backends []jobs, round int) iter.Seq2[int, jobs] {
	orders := [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {0, 2, 1}, {2, 0, 1}, {1, 0, 2}}
	return func(yield func(int, jobs) bool) {
		for _, backend := range orders[round%len(orders)] {
			if !yield(backend, backends[backend]) {
				return
			}
		}
	}
}

// ordinaryUser has a token, and permissions in one namespace.
func (r fixture) ordinaryUser(b *testing.B, namespace string) *harness.Access {
	r.cluster.Kubectl(b, "", "-n", namespace, "create", "role", "jobs", "--verb=*",
		"--resource=mpijobs.kubeflow.org,mpijobs.kubeflow.org/status,mpijobs."+crdGroup+",mpijobs."+crdGroup+"/status")
	r.cluster.Kubectl(b, "", "-n", namespace, "create", "rolebinding", "jobs", "--role=jobs", "--serviceaccount="+namespace+":user")
	return r.cluster.ServiceAccount(b, namespace, "user")
}

func (r fixture) watchedByGarbageCollector(b *testing.B, groups ...string) error {
	metrics := r.cluster.Kubectl(b, "", "get", "--raw", "/metrics") + r.server.Kubectl(b, "", "get", "--raw", "/metrics")
	for _, group := range groups {
		if !regexp.MustCompile(`apiserver_longrunning_requests\{.*group="` + group + `".*verb="WATCH"`).MatchString(metrics) {
			return fmt.Errorf("the garbage collector does not watch %s", group)
		}
	}
	return nil
}
