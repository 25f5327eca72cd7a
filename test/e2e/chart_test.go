//go:build e2e && slow

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

// rolloutTimeout allows for three servers on one node, which is an emulated virtual machine (hack/vmcluster).
const rolloutTimeout = "--timeout=15m"

func helm(t *testing.T, args ...string) {
	t.Helper()
	vmcluster(t, append([]string{"exec", harness.Tool(t, "helm"), system}, args...)...)
}

func bootForChart(t *testing.T) {
	vmcluster(t, "up", "mpi", harness.Path("dist", "mlplane.tar"))
	t.Cleanup(func() { vmcluster(t, "down") })
	onFailure(t, system, "describe", "pods")
	onFailure(t, system, "logs", "--selector=app.kubernetes.io/name=mlplane", "--prefix", "--tail=60")
}

// awaitReplicas waits until three replicas are ready, and `mlplane check` finds no problem.
func awaitReplicas(t *testing.T) {
	t.Helper()
	kubectl(t, system, "rollout", "status", "statefulset/mlplane", rolloutTimeout)
	kubectl(t, system, "wait", "pod/mlplane-0", "pod/mlplane-1", "pod/mlplane-2", "--for=condition=Ready", rolloutTimeout)
	harness.Eventually(t, func() error {
		printed, err := exec.Command(harness.Path("hack", "vmcluster"), "exec", harness.Binary(t), "check").CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, printed)
		}
		return harness.Missing(string(printed), "mpijobs from mlplane through the host")
	})
}

// startSleeper runs an MPIJob that waits for finishSleeper, and returns a function that fails the test if its pods have been replaced.
func startSleeper(t *testing.T) (expectSamePods func(*testing.T)) {
	kubectl(t, "apply", "-f", harness.Path("test", "e2e", "testdata", "sleeper.yaml"))
	kubectl(t, "wait", "mpijob/sleeper", "--for=condition=Running", timeoutFlag)
	pods := func(t *testing.T) string {
		return kubectl(t, "get", "pods", "--selector=training.kubeflow.org/job-name=sleeper",
			"--output=custom-columns=NAME:.metadata.name,UID:.metadata.uid,PHASE:.status.phase,DELETED:.metadata.deletionTimestamp")
	}
	before := pods(t)
	return func(t *testing.T) {
		t.Helper()
		if after := pods(t); after != before {
			t.Errorf("the job's pods were:\n%s\nand are:\n%s", before, after)
		}
	}
}

func finishSleeper(t *testing.T) {
	kubectl(t, "exec", "job/sleeper-launcher", "--container=launcher", "--", "touch", "/tmp/done")
	kubectl(t, "wait", "mpijob/sleeper", "--for=condition=Succeeded", timeoutFlag)
}

func TestChartOnTheNode(t *testing.T) {
	bootForChart(t)
	install := []string{"upgrade", "--install", "mlplane", harness.Path("artifacts", "chart"), "--create-namespace"}
	// OpenShift assigns IDs like these. The image has no such user.
	arbitraryUID := "--set=podSecurityContext.runAsUser=1000680000,podSecurityContext.runAsGroup=0,podSecurityContext.fsGroup=1000680000"
	started := time.Now()
	helm(t, install...)
	awaitReplicas(t)
	t.Logf("three replicas were ready after %s", time.Since(started).Round(time.Second))
	expectSamePods := startSleeper(t)

	t.Log("the replica that bootstrapped the cluster is deleted with its volume")
	volume := func() string {
		return kubectl(t, system, "get", "pvc/data-mlplane-0", "--output=jsonpath={.spec.volumeName}")
	}
	lost := volume()
	kubectl(t, system, "delete", "pvc/data-mlplane-0", "pod/mlplane-0", rolloutTimeout)
	kubectl(t, system, "wait", "pod/mlplane-0", "--for=create", rolloutTimeout)
	awaitReplicas(t)
	if volume() == lost {
		t.Errorf("the replica still has the volume %s", lost)
	}
	expectSamePods(t)

	t.Log("an upgrade replaces every replica under a client that retries")
	stop := writeContinuously(t)
	helm(t, append(install, arbitraryUID)...)
	awaitReplicas(t)
	stop()
	harness.Contains(t, kubectl(t, system, "get", "pods", "--output=jsonpath={.items[*].spec.securityContext.runAsUser}"), "1000680000 1000680000 1000680000")
	expectSamePods(t)

	t.Log("an uninstall leaves no APIService, and keeps pods and volumes")
	helm(t, "uninstall", "mlplane", "--wait", rolloutTimeout)
	kubectl(t, system, "wait", "pods", "--all", "--for=delete", rolloutTimeout)
	if left := kubectl(t, "get", "apiservices", "--selector=app.kubernetes.io/managed-by=mlplane", "--output=name"); left != "" {
		t.Errorf("left after the uninstall: %s", left)
	}
	kubectl(t, "create", "namespace", "brief")
	kubectl(t, "delete", "namespace", "brief", timeoutFlag)
	expectSamePods(t)

	t.Log("a new install continues with the kept volumes")
	helm(t, append(install, arbitraryUID)...)
	awaitReplicas(t)
	expectSamePods(t)
	finishSleeper(t)
}

// writeContinuously annotates the job until stop is called. It fails the test if a write still fails after retryBudget.
func writeContinuously(t *testing.T) (stop func()) {
	const retryBudget = 30 * time.Second
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		var writes, retries int
		var longest time.Duration
		for ; ctx.Err() == nil; writes++ {
			for start := time.Now(); ; retries++ {
				printed, err := tryKubectl("annotate", "mpijobs.v2beta1.kubeflow.org/sleeper", "--overwrite", "--request-timeout=10s", fmt.Sprint("write=", writes))
				longest = max(longest, time.Since(start))
				time.Sleep(time.Second)
				if err == nil {
					break
				}
				if time.Since(start) > retryBudget {
					t.Errorf("write %d failed for %s: %s", writes, retryBudget, printed)
					break
				}
			}
		}
		t.Logf("%d writes, %d retries, the slowest took %s", writes, retries, longest.Round(100*time.Millisecond))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

// "single" is the one-replica kustomize install in artifacts/deploy/single.
func TestMoveFromSingleToTheChart(t *testing.T) {
	bootForChart(t)
	kubectl(t, "apply", "-k", harness.Path("artifacts", "deploy", "single"))
	awaitServer(t)
	expectSamePods := startSleeper(t)
	uid := kubectl(t, "get", "mpijob/sleeper", "--output=jsonpath={.metadata.uid}")

	_, section, _ := strings.Cut(harness.Read(t, harness.Path("docs", "install.md")), "## From `single` to the chart")
	commands := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(section)[1]
	script := fmt.Sprintf("cd %q\nhelm() { %q \"$@\"; }\nmlplane() { %q \"$@\"; }\n%s", harness.Path(), harness.Tool(t, "helm"), harness.Binary(t),
		strings.NewReplacer("values.yaml", harness.Write(t, "values.yaml", "{}"), "objects.backup", t.TempDir()+"/objects.backup").Replace(commands))
	vmcluster(t, "exec", "bash", "-euo", "pipefail", "-c", script)

	awaitReplicas(t)
	harness.Contains(t, kubectl(t, "get", "mpijob/sleeper", "--output=jsonpath={.metadata.uid}"), uid)
	expectSamePods(t)
	finishSleeper(t)
}
