package lifecycle_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

const replicaCount = 3

// startReplicas runs servers on 127.0.0.2 and up, behind a TCP proxy on 127.0.0.1 that simulates their Service.
func startReplicas(t *testing.T, cluster *harness.Cluster, args ...string) []*harness.Server {
	port := strconv.Itoa(harness.FreePort(t))
	var replicas []*harness.Server
	var addresses []string
	for i := range replicaCount {
		ip := fmt.Sprint("127.0.0.", i+2)
		replica := harness.NewServer(t, harness.ServerOptions{
			Host: cluster, Args: append([]string{"--bind-address", ip, "--secure-port", port, "--register-host", "127.0.0.1"}, args...),
		})
		replica.URL = "https://" + ip + ":" + port
		replicas, addresses = append(replicas, replica), append(addresses, ip+":"+port)
	}
	service, err := net.Listen("tcp", "127.0.0.1:"+port)
	harness.Check(t, err)
	t.Cleanup(func() { service.Close() })
	go func() {
		for in, err := service.Accept(); err == nil; in, err = service.Accept() {
			go forward(in, addresses)
		}
	}()
	for _, replica := range replicas {
		replica.Start(t)
	}
	return replicas
}

func forward(in net.Conn, addresses []string) {
	defer in.Close()
	for _, i := range rand.Perm(len(addresses)) {
		if out, err := net.Dial("tcp", addresses[i]); err == nil {
			go func() {
				_, _ = io.Copy(out, in)
				out.Close()
			}()
			_, _ = io.Copy(in, out)
			return
		}
	}
}

// awaitLeader returns the one replica that runs the controllers.
func awaitLeader(t *testing.T, replicas []*harness.Server) (leader *harness.Server) {
	t.Helper()
	harness.Eventually(t, func() error {
		leaders := slices.DeleteFunc(slices.Clone(replicas), func(replica *harness.Server) bool {
			return replica.Exited() || !strings.Contains(replica.Kubectl(t, "", "get", "--raw", "/metrics"), "\nmlplane_controllers_running 1")
		})
		if len(leaders) != 1 {
			return fmt.Errorf("%d replicas are leaders", len(leaders))
		}
		leader = leaders[0]
		return nil
	})
	return leader
}

// expectPlansFromAll checks that every replica serves the dry-run subresource plan, even if it is not the leader and the kind's controller is off.
func expectPlansFromAll(t *testing.T, replicas []*harness.Server, manifestDir string) {
	manifest := strings.Replace(harness.JSON(t, harness.KfDef.Example(t, "default", "planned")), "http://127.0.0.1:8879/manifests.tar.gz", manifestDir, 1)
	for _, replica := range replicas {
		harness.Contains(t, replica.Kubectl(t, manifest, "create", "--raw", harness.KfDef.Path("default")+"/planned/plan", "-f", "-"), "Hello from a KfDef")
	}
}

func TestReplicasLoseNoWriteWhileMembersAndLeadersDie(t *testing.T) {
	t.Parallel()
	members, endpoints := harness.StartEtcd(t, replicaCount)
	cluster := harness.StartCluster(t)
	manifestDir := harness.Path("artifacts", "examples", "kfdef", "manifests")
	replicas := startReplicas(t, cluster, "--etcd-servers", endpoints, "--controllers", "mpijob", "--source-allow", manifestDir)
	expectPlansFromAll(t, replicas, manifestDir)
	object := harness.Create(t, cluster.Access, harness.KfDef.Example(t, "default", "written"))
	writes := startWriters(t, object, replicas[0].Access, replicas[1].Access, replicas[2].Access)
	// Every member dies in turn, so etcd's own leader does too.
	for i, member := range members {
		writes.awaitProgress(t)
		leader := awaitLeader(t, replicas)
		member.Kill()
		leader.Kill()
		writes.awaitProgress(t)
		job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", fmt.Sprint("job", i)))
		cluster.Kubectl(t, "", "wait", "pod/"+job.GetName()+"-worker-0", "--for", "create", "--timeout", "2m")
		member.Launch(t)
		leader.Start(t)
	}
	writes.verify(t, cluster.Access, object)
	for _, replica := range replicas {
		expectNoForbiddenRequests(t, replica)
	}
}
