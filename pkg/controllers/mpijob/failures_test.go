package mpijob

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// RestartGang replaces every pod, RestartInPlace keeps the healthy workers' pods, and RestartForFree uses no retry.
// gang, inPlace and elastic are specs with the failure actions RestartGang, RestartInPlace and ReplaceWorker.
const rules = `runPolicy: {failurePolicy: {action: RestartGang, rules: [
  {action: FailJob, onExitCodes: [2, 143], role: Launcher}, {action: RestartForFree, onExitCodes: [2, 75]},
  {action: RestartInPlace, onReasons: [Error]}, {action: FailJob, onReasons: [Terminated]}]}}`

func TestPodExitsAreClassifiedByMainContainerAndCause(t *testing.T) {
	const never, barePod = "mpiReplicaSpecs: {Launcher: {restartPolicy: Never}}", "launcherKind: Pod"
	launcherExits := func(code int32) func(scenario) { return func(s scenario) { s.exit(s.launcher(), code) } }
	workerExits := func(code int32) func(scenario) { return func(s scenario) { s.exit(s.worker(1), code) } }
	launcherEvicted := func(code int32) func(scenario) { return func(s scenario) { s.evict(s.launcher(), code) } }
	workerKilled := func(how kubeletKill) func(scenario) { return func(s scenario) { s.kill(s.worker(1), 0, how) } }
	for name, c := range map[string]struct {
		spec  []string
		event func(scenario)
		want  string
		// keepsWorker is whether worker 0 must keep its pod.
		keepsWorker bool
	}{
		"evicted launcher exits 0":          {[]string{gang}, launcherEvicted(0), "Running 0, Disrupted EvictionByEvictionAPI RestartGang", false},
		"evicted launcher exits 143":        {[]string{gang}, launcherEvicted(143), "Running 0, Disrupted EvictionByEvictionAPI RestartGang", false},
		"evicted launcher without a policy": {nil, launcherEvicted(0), "Running 0, Disrupted EvictionByEvictionAPI RestartLauncher", true},
		"evicted bare launcher":             {[]string{barePod}, launcherEvicted(0), "Running 0, Disrupted EvictionByEvictionAPI RestartLauncher", true},
		"evicted launcher is gone before the controller looks": {nil, func(s scenario) {
			s.evict(s.launcher(), 0)
			s.runJobController()
			s.drop(s.launcher())
		}, "Running 0, Disrupted Deleted RestartLauncher", true},
		"force-deleted launcher": {[]string{gang}, func(s scenario) { s.drop(s.launcher()) }, "Running 0, Disrupted Deleted RestartGang", false},
		"launcher exits 0 because a worker was evicted": {[]string{gang}, func(s scenario) {
			s.evict(s.worker(1), 0)
			s.exit(s.launcher(), 0)
		}, "Running 0, Disrupted EvictionByEvictionAPI RestartGang", false},
		"worker is evicted after the launcher has finished": {[]string{gang}, func(s scenario) {
			s.exit(s.launcher(), 0)
			s.now = s.now.Add(time.Minute)
			s.evict(s.worker(1), 0)
		}, "Succeeded 0, Succeeded Completed", false},
		"launcher exceeds its own limit and exits 0": {[]string{gang}, func(s scenario) { s.kill(s.launcher(), 0, emptyDirLimit) },
			"Running 1, Failed Evicted RestartGang", false},
		"node shutdown of an elastic worker":  {[]string{elastic}, workerKilled(nodeShutdown), "Running 0, Disrupted Terminated ReplaceWorker", true},
		"node shutdown without a policy":      {nil, workerKilled(nodeShutdown), "Running 0, Disrupted Terminated ReplaceWorker", true},
		"node pressure":                       {[]string{gang}, workerKilled(nodePressure), "Running 0, Disrupted Evicted RestartGang", false},
		"node pressure without a policy":      {nil, workerKilled(nodePressure), "Failed 0, Disrupted Evicted", false},
		"worker exceeds its own limit":        {[]string{gang}, workerKilled(emptyDirLimit), "Running 1, Failed Evicted RestartGang", false},
		"launcher with a sidecar succeeds":    {[]string{gang, sidecar}, launcherExits(0), "Succeeded 0, Succeeded Completed", false},
		"launcher with a sidecar fails":       {[]string{gang, sidecar}, launcherExits(1), "Running 1, Failed Error RestartGang", false},
		"the same without a policy":           {[]string{never, sidecar}, launcherExits(1), "Running 1, Failed Error RestartLauncher", true},
		"worker with a sidecar fails":         {[]string{gang, sidecar}, workerExits(1), "Running 1, Failed Error RestartGang", false},
		"the kubelet restarts the launcher":   {nil, launcherExits(1), "Running 0, Failed Error RestartLauncher", true},
		"rule fails the job":                  {[]string{rules}, launcherExits(2), "Failed 0, Failed Error", false},
		"rule for another role is skipped":    {[]string{rules}, workerExits(2), "Running 0, Failed Error RestartGang", false},
		"rule restarts in place":              {[]string{rules}, launcherExits(1), "Running 1, Failed Error RestartInPlace", true},
		"rule matches a disruption's reason":  {[]string{rules}, workerKilled(nodeShutdown), "Failed 0, Disrupted Terminated", false},
		"exit code rule ignores a disruption": {[]string{rules}, launcherEvicted(143), "Running 0, Disrupted EvictionByEvictionAPI RestartGang", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, c.spec...)
			worker := s.worker(0)
			c.event(s)
			s.wait(time.Minute)
			s.equal("summary", s.summary(), c.want)
			stored := s.live["Pod"][worker.Name]
			s.equal("worker 0 is kept", stored != nil && stored.GetUID() == worker.UID, c.keepsWorker)
			if s.job().Finished() {
				for _, pod := range all[*corev1.Pod](s.fakeAPI) {
					s.equal(pod.Name+" is active", isActive(pod), false)
				}
			}
		})
	}
}

func TestAnExitOfZeroWaitsForThePodsFinalPhase(t *testing.T) {
	s := start(t, gang)
	// The kubelet can publish the container's exit before it publishes the eviction.
	launcher := s.launcher()
	evicted := launcher.DeepCopy()
	launcher.Status.ContainerStatuses[0].State = s.terminated(0)
	s.put(launcher)
	s.wait(time.Second)
	s.kill(evicted, 0, nodePressure)
	s.wait(time.Second)
	s.equal("summary", s.summary(), "Running 0, Disrupted Evicted RestartGang")
}

func TestRestartsThatUseNoRetryBackOffAndAreBounded(t *testing.T) {
	s := newScenario(t, "runPolicy: {backoffLimit: 1, partialPlacementTimeoutSeconds: 0}")
	s.options.RestartBackoff = 5 * time.Second
	var delays []time.Duration
	last := s.now
	if err := s.runFor(2*time.Hour, func() {
		if pod, _ := s.live["Pod"]["demo-worker-0"].(*corev1.Pod); pod != nil && isActive(pod) {
			s.rejectPod(pod.DeepCopy())
			delays, last = append(delays, s.now.Sub(last)), s.now
		}
	}); err != nil {
		t.Fatal(err)
	}
	s.equal("delays", delays, "[0s 5s 10s 20s 40s 1m20s 2m40s 5m0s 5m0s 5m0s 5m0s 5m0s]")
	s.expectReady("BackoffLimitExceeded", "UnexpectedAdmissionError", "(node node-")
	s.equal("restarts", s.job().Status.Recovery.Restarts, "[{UnexpectedAdmissionError 11}]")
}

func TestDisruptionsOfARunningJobUseNoRetry(t *testing.T) {
	s := start(t, gang, "runPolicy: {backoffLimit: 0}")
	for range 30 {
		s.evict(s.worker(0), 143)
		s.wait(2 * time.Minute)
	}
	history := s.job().Status.History
	s.equal("state, records and last attempt", []any{s.job().State(), len(history), history[len(history)-1].Number}, "[Running 20 31]")
}

func TestManyWorkersLostAtOnceCountAsOneRestart(t *testing.T) {
	s := start(t, elastic, "{runPolicy: {backoffLimit: 0}, mpiReplicaSpecs: {Worker: {replicas: 16}}}")
	s.options.RestartBackoff = 5 * time.Second
	for _, pod := range s.pods("worker") {
		s.kill(pod, 143, nodeShutdown)
	}
	s.wait(6 * time.Second)
	s.expectReady("True", "16 of 16 workers")
}

func TestCountedDisruptionsOnOneNodeUseOneRetry(t *testing.T) {
	for _, policy := range []string{gang, elastic, inPlace} {
		s := start(t, policy, "{runPolicy: {backoffLimit: 2, failurePolicy: {countDisruptions: true}}, mpiReplicaSpecs: {Worker: {replicas: 4}}}")
		for _, want := range []string{"[Running 1]", "[Running 2]", "[Failed 2]"} {
			node := s.worker(0).Spec.NodeName
			for _, pod := range s.pods("worker") {
				pod.Spec.NodeName = node
				s.kill(pod, 143, nodeShutdown)
			}
			s.wait(2 * time.Minute)
			s.equal(policy+": state and retries", []any{s.job().State(), s.job().Status.Attempt.Retries}, want)
		}
	}
}

func TestRestartInPlaceKillsRanksOrElseReplacesTheWorker(t *testing.T) {
	s := start(t, inPlace)
	worker := s.worker(0)
	s.exit(s.launcher(), 1)
	s.wait(time.Second)
	s.equal("ranks were killed in", s.containers.execsIn, "[demo-worker-0 demo-worker-1]")
	s.equal("worker", s.worker(0).UID, worker.UID)
	s.equal("the worker's attempt is updated", strings.Contains(s.worker(0).Annotations["mlplane.io/env"], "MLPLANE_ATTEMPT='2'"), true)

	s.containers.unreachable = true
	s.exit(s.launcher(), 1)
	s.wait(time.Second)
	s.equal("worker is replaced", s.worker(0).UID != worker.UID, true)
	s.equal("summary", s.summary(), "Running 2, Failed Error RestartInPlace, Failed Error RestartInPlace")
}

func TestHangDetection(t *testing.T) {
	s := start(t, gang, `runPolicy: {progressPolicy: {pattern: 'step (\d+)', deadlineSeconds: 60, startupDeadlineSeconds: 300}}`)
	s.wait(4 * time.Minute)
	values := map[string]bool{}
	for step := range 120 {
		s.containers.log = append(s.containers.log, fmt.Sprint("step ", step))
		s.wait(time.Second)
		if progress := s.job().Status.Progress; progress != nil {
			values[progress.Value] = true
		}
	}
	s.equal("progress values written in two minutes", len(values), 4)

	s.containers.unreachable = true
	s.wait(time.Hour)
	s.containers.log, s.containers.unreachable = append(s.containers.log, "step 120"), false
	s.wait(30 * time.Second)
	s.equal("after the log was unreadable", s.summary(), "Running 0")

	for range 6 {
		s.containers.log = append(s.containers.log, "NCCL heartbeat")
		s.wait(10 * time.Second)
	}
	s.equal("after lines that do not match", s.summary(), "Running 1, Failed ProgressDeadlineExceeded RestartGang")
	s.equal("progress", s.job().Status.Progress.Value, 120)
}

func TestUsageSurvivesRestartsAndSuspensions(t *testing.T) {
	s := start(t, gang, "mpiReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}}}}")
	s.options.RestartBackoff = 5 * time.Second
	s.wait(99 * time.Second)
	s.exit(s.worker(1), 1)
	s.wait(205 * time.Second)
	for _, suspend := range []bool{true, false} {
		s.edit(func(spec *v2beta1.MPIJobSpec) { spec.RunPolicy.Suspend = &suspend })
		s.wait(50 * time.Second)
	}
	s.exit(s.launcher(), 0)
	s.wait(time.Hour)
	status := s.job().Status
	s.equal("queue, GPU and lost GPU seconds", []int64{status.Usage.TotalQueueSeconds(s.now), status.Usage.TotalGPUSeconds(s.now), status.Usage.LostGPUSeconds},
		[]int64{5 + 50, 8 * (100 + 200 + 50), 8 * 100})
	var outcomes []v2beta1.AttemptOutcome
	for _, attempt := range status.History {
		outcomes = append(outcomes, attempt.Outcome)
	}
	s.equal("outcomes", outcomes, "[Failed Suspended Succeeded]")
}
