//go:build e2e

// Package e2e tests on a real node, which hack/vmcluster boots in an emulated virtual machine.
// `make e2e` builds what it needs, and runs it.
package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// timeoutFlag for kubectl allows for an emulated node on a busy machine.
const timeoutFlag = "--timeout=5m"

func TestMain(m *testing.M) { harness.Main(m) }

// The steps share one boot, and each needs the cluster as the one before leaves it.
func TestOnTheNode(t *testing.T) {
	vmcluster(t, "up")
	t.Cleanup(func() { vmcluster(t, "down") })

	t.Run("demo", testDemo)
	if !t.Run("install", testInstall) {
		return
	}
	t.Run("allreduce", testAllReduce)
	t.Run("restart", testRestart)
	t.Run("restore", testRestore)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	printed, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, printed)
	}
	return string(printed)
}

func vmcluster(t *testing.T, args ...string) {
	t.Helper()
	run(t, harness.Path("hack", "vmcluster"), args...)
}

// On a busy machine the server, on its emulated node, can miss kube-apiserver's five-second availability check,
// and is then unavailable for a while.
var unavailable = regexp.MustCompile(`ServiceUnavailable|currently unable to handle the request|doesn't have a resource type|no matches for kind`)

// kubectl waits for the server to be available, and fails the test on any other error.
func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	var printed string
	harness.Eventually(t, func() (err error) {
		if printed, err = tryKubectl(args...); err == nil {
			return nil
		}
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, printed)
		if !unavailable.MatchString(printed) {
			t.Fatal(err)
		}
		return err
	})
	return printed
}

func tryKubectl(args ...string) (string, error) {
	printed, err := exec.Command(harness.Path("hack", "vmcluster"), append([]string{"exec", "kubectl"}, args...)...).CombinedOutput()
	return string(printed), err
}

// onFailure logs what kubectl prints, if the test fails.
func onFailure(t *testing.T, args ...string) {
	t.Cleanup(func() {
		if t.Failed() {
			printed, _ := tryKubectl(args...) // The output includes the error.
			t.Logf("kubectl %s:\n%s", strings.Join(args, " "), printed)
		}
	})
}
