package mpijob

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

func TestAJobRecoversFromTheLossOfAnyPodsNode(t *testing.T) {
	// These are specs with the failure actions RestartGang (replace every pod), ReplaceWorker and RestartInPlace.
	for _, policy := range []string{gang, elastic, inPlace} {
		for _, role := range []string{"launcher", "worker"} {
			for _, kind := range []string{"Job", "Pod"} {
				t.Run(fmt.Sprint(policy, role, kind), func(t *testing.T) {
					s := start(t, policy, "launcherKind: "+kind)
					s.options.RestartBackoff = 5 * time.Minute
					pod, key := s.pods(role)[0], s.live["Secret"]["demo-ssh"].(*corev1.Secret).Data["ssh-publickey"]
					s.setNodeReady(pod.Spec.NodeName, corev1.ConditionUnknown)
					s.wait(time.Minute + gracePeriod - time.Second)
					s.expectReady("False NodeNotReady", pod.Spec.NodeName)
					s.equal("pods force-deleted within the grace period", len(s.forceDeleted), 0)
					s.wait(2 * time.Second)
					s.expectReady("True")
					s.equal("retries", s.job().Status.Attempt.Retries, 0)
					s.equal("cause's node", s.job().Status.History[0].Cause.Node, pod.Spec.NodeName)
					s.equal("the dead node's log was requested", slices.Contains(s.containers.reads, pod.Name), false)
					s.equal("the SSH key is kept", slices.Equal(key, s.live["Secret"]["demo-ssh"].(*corev1.Secret).Data["ssh-publickey"]),
						policy == elastic && role == "worker")
				})
			}
		}
	}
}

func TestALauncherThatFailsBecauseOfADeadNodeUsesNoRetry(t *testing.T) {
	for _, policy := range []string{gang, elastic, inPlace} {
		s := start(t, policy)
		s.setNodeReady(s.worker(0).Spec.NodeName, corev1.ConditionUnknown)
		s.exit(s.launcher(), 1)
		s.wait(2 * time.Minute)
		s.equal(policy, s.summary(), "Running 0, Disrupted NodeLost RestartGang")
	}
}

func TestWhenADeadNodesPodsAreKept(t *testing.T) {
	tolerating := func(fields string) string {
		return "mpiReplicaSpecs: {Worker: {template: {spec: {tolerations: [{operator: Exists, " + fields + "}]}}}}"
	}
	for name, c := range map[string]struct {
		spec      []string
		deadNodes int
		// want is Ready after 10 minutes, and then after 20 more in which all other nodes are ready.
		want [2]string
	}{
		"no policy":                  {nil, 1, [2]string{"kubectl delete pod demo-worker-0 --force", "NodeNotReady"}},
		"unlimited toleration":       {[]string{gang, tolerating("")}, 1, [2]string{"tolerates this", "NodeNotReady"}},
		"limited toleration":         {[]string{gang, tolerating("key: node.kubernetes.io/unreachable, effect: NoExecute, tolerationSeconds: 900")}, 1, [2]string{"NodeNotReady", "True"}},
		"toleration of another kind": {[]string{gang, tolerating("effect: NoSchedule")}, 1, [2]string{"True", "True"}},
		"half of the nodes":          {[]string{gang}, 4, [2]string{"True", "True"}},
		"most nodes":                 {[]string{gang}, 5, [2]string{"recovery is paused", "True"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, c.spec...)
			own := s.worker(0).Spec.NodeName
			setOthers := func(status corev1.ConditionStatus) {
				for i := range c.deadNodes - 1 {
					s.setNodeReady(fmt.Sprint("node-", 7-i), status)
				}
			}
			s.setNodeReady(own, corev1.ConditionUnknown)
			setOthers(corev1.ConditionUnknown)
			s.wait(10 * time.Minute)
			s.expectReady(c.want[0])
			s.equal("pods were force-deleted", len(s.forceDeleted) > 0, c.want[0] == "True")
			setOthers(corev1.ConditionTrue)
			s.wait(20 * time.Minute)
			s.expectReady(c.want[1])
		})
	}
}

func TestNoPodIsForceDeletedWhileNoNodeIsReady(t *testing.T) {
	for _, size := range []int{1, 2, 3} {
		s := newScenario(t, gang)
		for i := range 8 - size {
			delete(s.live["Node"], fmt.Sprint("node-", i))
		}
		s.wait(time.Minute)
		s.expectReady("True")
		for name := range s.live["Node"] {
			s.setNodeReady(name, corev1.ConditionUnknown)
		}
		s.wait(10 * time.Minute)
		s.expectReady("recovery is paused")
		s.equal(fmt.Sprint("pods force-deleted from ", size, " nodes"), len(s.forceDeleted), 0)
	}
}

func TestANodeThatIsDeadOnlyInTheCacheLosesNoPod(t *testing.T) {
	s := start(t, gang)
	node := s.worker(0).Spec.NodeName
	s.setNodeReady(node, corev1.ConditionUnknown)
	s.refreshAll()
	s.setNodeReady(node, corev1.ConditionTrue)
	s.now = s.now.Add(time.Hour)
	s.equal("error", s.reconcile(-1), nil)
	s.equal("summary", s.summary(), "Running 0")
}

func TestAPartlyScheduledJobDeletesItsPodsAndTriesAgain(t *testing.T) {
	s := newScenario(t, "{runPolicy: {backoffLimit: 0}, mpiReplicaSpecs: {Worker: {replicas: 7}}}")
	s.capacity = 2
	s.wait(20 * time.Minute)
	s.capacity = 3
	s.wait(29 * time.Minute)
	s.equal("workers, 29 minutes after the last was placed", len(s.pods("worker")), 7)
	s.wait(2 * time.Minute)
	s.equal("pods", len(s.live["Pod"]), 0)
	s.expectReady("WaitingForBackoff", "only 3 of 7 workers could start within 30m0s")
	s.capacity = 7
	s.wait(10 * time.Minute)
	s.equal("summary", s.summary(), "Running 0, Released PartialPlacementTimeout RestartGang")
}

func TestPartlyScheduledJobsThatKeepTheirPods(t *testing.T) {
	for name, customize := range map[string]func(*v2beta1.MPIJob){
		"stored without a timeout": func(job *v2beta1.MPIJob) { job.Spec.RunPolicy.PartialPlacementTimeoutSeconds = nil },
		"under Kueue":              func(job *v2beta1.MPIJob) { job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "q"} },
		"in a PodGroup": func(job *v2beta1.MPIJob) {
			job.Spec.MPIReplicaSpecs.Worker.Template.Labels = map[string]string{"scheduling.x-k8s.io/pod-group": "g"}
		},
		"elastic at minAvailable": func(job *v2beta1.MPIJob) {
			job.Spec.RunPolicy.FailurePolicy = &v2beta1.FailurePolicy{Action: v2beta1.FailureActionReplaceWorker}
			job.Spec.RunPolicy.SchedulingPolicy = &v2beta1.SchedulingPolicy{MinAvailable: new(int32(2))}
		},
	} {
		s := newScenario(t)
		job := s.job().MPIJob
		customize(job)
		s.put(job)
		s.capacity = 1
		s.wait(2 * time.Hour)
		s.equal(name+": workers and attempts", []int{len(s.pods("worker")), len(s.job().Status.History)}, "[2 1]")
	}
}
