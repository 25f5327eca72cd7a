//go:build slow

package storage_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

const (
	attemptTimeout = time.Second
	// unreadyAfter is when the readiness probe of the shipped manifests, every 5 s with three failures allowed, removes an endpoint.
	unreadyAfter = 15 * time.Second
)

// longestGap writes through the host while fault is injected, and returns the longest time between two acknowledged writes.
// It stops once writes have succeeded for 5 s without a failure.
func (s *replicaSet) longestGap(fault func()) (gap time.Duration) {
	s.t.Helper()
	object := createKfDef(s.t, s.host.Access, harness.RandomName())
	injected := make(chan struct{})
	time.AfterFunc(time.Second, func() {
		fault()
		close(injected)
	})
	start := time.Now()
	for n, lastSuccess, steadySince := 0, start, start; time.Since(steadySince) < 5*time.Second; n++ {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := s.host.Client.Patch(attempt, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"version":"%d"}}`, n)))
		cancel()
		select {
		case <-injected:
		default:
			steadySince = time.Now()
		}
		if err == nil {
			gap, lastSuccess = max(gap, time.Since(lastSuccess)), time.Now()
		} else if steadySince = time.Now(); time.Since(lastSuccess) > 3*time.Minute {
			s.t.Fatalf("writes do not resume: %v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return gap.Round(100 * time.Millisecond)
}

// connectHostTo makes a replica the only one that the host has connections to.
func (s *replicaSet) connectHostTo(target *replica) {
	s.t.Helper()
	for _, r := range s.replicas {
		r.notEndpoint.Store(r != target)
	}
	for connection := range s.serviceConnections.Range {
		connection.(net.Conn).Close()
	}
	s.host.AwaitAggregation(s.t)
	createKfDef(s.t, s.host.Access, harness.RandomName())
	for _, r := range s.replicas {
		r.notEndpoint.Store(false)
	}
}

// Each fault hits the worst replica: the raft leader, which also holds the host's connections.
// peers.down drops a replica's etcd traffic (which needs byName), and api.down its traffic from the Service.
func TestGapThroughTheHostWhenOneReplicaFails(t *testing.T) {
	s := startReplicaSet(t, setOptions{byName: true, args: harness.WithoutControllers()})
	measure := func(name string, fault func(*replica)) (*replica, time.Duration) {
		s.awaitHealthy()
		victim := s.awaitOne("mlplane_etcd_is_leader")
		s.connectHostTo(victim)
		gap := s.longestGap(func() { fault(victim) })
		t.Logf("%s: %s", name, gap)
		return victim, gap
	}

	namespace := s.host.Namespace(t)
	for _, kind := range harness.AllKinds {
		harness.Create(t, s.host.Access, kind.Example(t, namespace, "doomed"))
	}
	victim, gap := measure("killed", func(r *replica) { r.Kill() })
	if gap > 5*time.Second {
		t.Errorf("a retrying client saw a gap of %s", gap)
	}
	s.host.Kubectl(t, "", "delete", "namespace", namespace, "--timeout", "2m")
	s.launch(victim)

	victim, _ = measure("stopped", func(r *replica) { r.Stop(t) })
	s.launch(victim)

	removeEndpoint := func(r *replica) {
		time.Sleep(unreadyAfter)
		r.notEndpoint.Store(true)
	}
	victim, _ = measure("packets to the other replicas are dropped", func(r *replica) {
		r.peers.down.Store(true)
		removeEndpoint(r)
	})
	victim.peers.down.Store(false)

	measure("all packets are dropped", func(r *replica) {
		r.peers.down.Store(true)
		r.api.down.Store(true)
		removeEndpoint(r)
	})
}

func TestAReplicaWithoutQuorumAnswers503AndStillShutsDown(t *testing.T) {
	t.Parallel()
	s := startReplicaSet(t, setOptions{args: harness.WithoutControllers()})
	survivor := s.replicas[0]
	if s.awaitOne("mlplane_controllers_running") == survivor {
		survivor = s.replicas[1]
	}
	for _, r := range s.replicas {
		if r != survivor {
			r.Kill()
		}
	}
	survivor.awaitLog(t, "etcdserver: no leader")
	harness.Eventually(t, func() error {
		return harness.Missing(fmt.Sprint(survivor.Client.List(ctx, harness.KfDef.List())), "has no etcd quorum")
	})
	if _, err := survivor.Raw("/readyz"); err == nil {
		t.Error("the replica is ready")
	}
	harness.Check(t, syscall.Kill(survivor.ID(), syscall.SIGTERM))
	harness.Eventually(t, func() error {
		if !survivor.Exited() {
			return errors.New("the replica is still running")
		}
		return nil
	})
	if lines := strings.Count(survivor.Log(), "\n"); lines > 1000 {
		t.Errorf("the replica logged %d lines", lines)
	}
}
