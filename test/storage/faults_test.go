//go:build slow

package storage_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// countLaunchers returns a function that reports how many launcher Jobs were ever created.
func countLaunchers(t *testing.T, host *harness.Cluster) func() int {
	events, err := host.Client.Watch(ctx, &batchv1.JobList{})
	harness.Check(t, err)
	count := make(chan int)
	go func() {
		created := 0
		for event := range events.ResultChan() {
			if event.Type == watch.Added {
				created++
			}
		}
		count <- created
	}()
	return func() int {
		events.Stop()
		return <-count
	}
}

func TestHistoryIsLinearizableWhileReplicasFail(t *testing.T) {
	aws := emulator.New(clock.RealClock{}, 200*time.Millisecond)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	s := startReplicaSet(t, setOptions{
		byName: true, env: []string{"AWS_ENDPOINT_URL=" + listener.URL},
		args: []string{"--controllers", "mpijob,tuningjob,hostingdeployment", "--sagemaker-poll-interval", "500ms"},
	})
	launchers := countLaunchers(t, s.host)
	// The history records the reads and writes of concurrent clients on every replica.
	h := startHistory(t, s.replicas)

	signal := func(signal syscall.Signal) func(*replica) {
		return func(r *replica) { harness.Check(t, syscall.Kill(r.ID(), signal)) }
	}
	restart := func(r *replica) { s.launch(r) }
	rounds := 0
	for _, fault := range []struct {
		name         string
		inject, heal func(*replica)
	}{
		{"kill", func(r *replica) { r.Kill() }, restart},
		{"pause", signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
		{"partition", func(r *replica) { r.peers.down.Store(true) }, func(r *replica) { r.peers.down.Store(false) }},
		{"wipe", func(r *replica) { r.wipe(t) }, restart},
	} {
		for _, role := range []string{"mlplane_etcd_is_leader", "mlplane_controllers_running"} {
			h.awaitProgress()
			victim, name := s.awaitOne(role), fmt.Sprint("round", rounds)
			witness := s.replicas[0]
			if victim == witness {
				witness = s.replicas[1]
			}
			rounds++
			t.Logf("%s %s, where %s is 1", fault.name, victim.peerURL, role)
			// The fault interrupts the controllers' work on these objects.
			for _, kind := range []harness.Kind{harness.HostingDeployment, harness.TuningJob, harness.MPIJob} {
				harness.Eventually(t, func() error {
					return client.IgnoreAlreadyExists(witness.Client.Create(ctx, kind.Example(t, "default", name)))
				})
			}
			fault.inject(victim)
			h.awaitProgress()
			harness.Eventually(t, func() error {
				_, err := witness.TryKubectl(t, "", "wait", "--for", "condition=Ready", "--timeout", "20s", "hostingdeployment/"+name, "hyperparametertuningjob/"+name)
				return err
			})
			harness.Eventually(t, func() error {
				return s.host.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: name + "-launcher"}, &batchv1.Job{})
			})
			fault.heal(victim)
			s.awaitHealthy()
		}
	}
	h.awaitProgress()
	h.check(s.replicas)
	s.stopAndCompareHashes()

	created := map[string]int{"launcher": launchers()}
	for _, call := range aws.Calls() {
		if call.Applied && strings.HasPrefix(call.Action, "Create") {
			created[call.Action]++
		}
	}
	for _, what := range []string{"launcher", "CreateModel", "CreateEndpointConfig", "CreateEndpoint", "CreateHyperParameterTuningJob"} {
		if created[what] != rounds {
			t.Errorf("%s: %d for %d objects", what, created[what], rounds)
		}
	}
}
