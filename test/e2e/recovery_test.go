//go:build e2e && slow

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// TestTrainingOnTheNode boots its own node, and installs the server as TestOnTheNode does.
func TestTrainingOnTheNode(t *testing.T) {
	vmcluster(t, "up", "mpi")
	t.Cleanup(func() { vmcluster(t, "down") })
	if t.Run("install", testInstall) {
		t.Run("checkpoint", testCheckpoint)
		t.Run("pytorch", testPyTorch)
	}
}

func jobLog(job, query string) []string {
	return []string{"get", "--raw", harness.MPIJob.Path("default") + "/" + job + "/log?" + query}
}

func awaitSuccess(t *testing.T, job string) {
	t.Helper()
	kubectl(t, "wait", "mpijob/"+job, "--for=jsonpath={.status.completionTime}", "--timeout=20m")
	kubectl(t, "wait", "mpijob/"+job, "--for=condition=Succeeded", "--timeout=0")
}

// awaitSteps waits until an attempt (one run of the job, numbered from 1) has saved a checkpoint.
// That takes longer than harness.Eventually allows on an emulated node.
func awaitSteps(t *testing.T, attempt int) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(2 * time.Second) {
		printed, _ := tryKubectl(jobLog("checkpoint", fmt.Sprint("attempt=", attempt))...) // The output includes the error.
		if strings.Contains(printed, fmt.Sprint("attempt ", attempt, " resumes")) && strings.Contains(printed, "\nstep ") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("attempt %d has made no progress:\n%s", attempt, printed)
		}
	}
}

func testCheckpoint(t *testing.T) {
	onFailure(t, "get", "mpijob/checkpoint", "--output=yaml")
	onFailure(t, "get", "pods")
	onFailure(t, system, "logs", "deployment/mlplane", "--tail=60")
	// All pods are on one node, so a hostPath replaces the shared volume.
	manifest := strings.NewReplacer(
		"persistentVolumeClaim: {claimName: checkpoints}", "hostPath: {path: /tmp/checkpoints, type: DirectoryOrCreate}",
		"backoffLimit: 3", "backoffLimit: 3\n    cleanPodPolicy: All",
	).Replace(harness.Read(t, harness.Path("artifacts", "examples", "mpijob", "checkpoint.yaml")))
	kubectl(t, "apply", "-f", harness.Write(t, "job.yaml", manifest))
	inWorker := func(script string) string { return kubectl(t, "exec", "checkpoint-worker-1", "--", "sh", "-c", script) }
	workerUID := func() string {
		return kubectl(t, "get", "pod/checkpoint-worker-1", "--output=jsonpath={.metadata.uid}")
	}

	awaitSteps(t, 1)
	worker := workerUID()
	inWorker("kill -KILL $(pidof checkpoint)")
	awaitSteps(t, 2)
	stopped := strings.TrimSpace(inWorker("kill -STOP $(pidof checkpoint) && pidof checkpoint"))
	awaitSteps(t, 3)
	// A restart in place kills the ranks and starts a new launcher, but keeps the worker pods.
	if workerUID() != worker {
		t.Error("a restart in place replaced the worker")
	}
	if state := inWorker("grep State /proc/" + stopped + "/status || true"); strings.Contains(state, "stopped") {
		t.Errorf("the stopped rank survived the restart in place: %s", state)
	}
	launcher := kubectl(t, "get", "pods", "--selector="+v2beta1.JobNameLabel+"=checkpoint,"+v2beta1.JobRoleLabel+"=launcher", "--output=jsonpath={.items[0].metadata.name}")
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, launcher)
	kubectl(t, "create", "--raw", "/api/v1/namespaces/default/pods/"+launcher+"/eviction", "-f", harness.Write(t, "eviction.json", eviction))
	awaitSuccess(t, "checkpoint")
	harness.Eventually(t, func() error {
		if pods := kubectl(t, "get", "pods", "--selector="+v2beta1.JobNameLabel+"=checkpoint", "--output=name"); pods != "" {
			return fmt.Errorf("pods remain:\n%s", pods)
		}
		return nil
	})

	var job v2beta1.MPIJob
	harness.Check(t, json.Unmarshal([]byte(kubectl(t, "get", "mpijob/checkpoint", "--output=json")), &job))
	var causes []string
	for _, attempt := range job.Status.History {
		causes = append(causes, attempt.Cause.Reason)
		harness.Contains(t, kubectl(t, jobLog("checkpoint", fmt.Sprint("attempt=", attempt.Number))...), fmt.Sprint("attempt ", attempt.Number, " resumes"), "step ")
	}
	if got, want := fmt.Sprint(causes, job.Status.Attempt.Retries), "[Error ProgressDeadlineExceeded EvictionByEvictionAPI Completed] 2"; got != want {
		t.Errorf("the causes and retries are %s, want %s", got, want)
	}
	// Each of the 120 steps adds step * (1 + 2).
	last := kubectl(t, jobLog("checkpoint", "")...)
	harness.Contains(t, last, fmt.Sprintf("total=%d\n", 3*120*121/2))
	if strings.Contains(last, "resumes after 0\n") {
		t.Errorf("the last attempt did not use a checkpoint:\n%s", last)
	}
}

func testPyTorch(t *testing.T) {
	onFailure(t, "get", "mpijob/pytorch", "--output=yaml")
	onFailure(t, jobLog("pytorch", "")...)
	vmcluster(t, "load", "pytorch")
	kubectl(t, "apply", "-f", harness.Path("artifacts", "examples", "mpijob", "pytorch.yaml"))
	awaitSuccess(t, "pytorch")
	checkAllReduce(t, kubectl(t, jobLog("pytorch", "")...), "pytorch", 2, 1)
}
