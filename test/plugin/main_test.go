// Package plugin tests `kubectl mlplane` with the real kubectl and a real control plane. SageMaker is emulated.
package plugin

import (
	"errors"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fixture is the server with all its controllers, aggregated into a real kube-apiserver.
type fixture struct {
	*harness.Cluster
	server *harness.Server
	aws    *emulator.Emulator
}

var hosted = harness.PerPackage(func(t harness.T) fixture {
	aws := emulator.New(clock.RealClock{}, 500*time.Millisecond)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	cluster := harness.StartCluster(t)
	return fixture{cluster, harness.StartServer(t, harness.ServerOptions{
		Host: cluster, Env: []string{"AWS_ENDPOINT_URL_SAGEMAKER=" + listener.URL},
		Args: []string{"--image=mlplane:test", "--source-allow=127.0.0.1", "--sagemaker-poll-interval=500ms", "--sagemaker-qps=50"},
	}), aws}
})

// standalone is a server without a cluster. It has no controllers, so it may be sent manifests that name real hosts.
var standalone = harness.PerPackage(func(t harness.T) *harness.Server {
	return harness.StartServer(t, harness.ServerOptions{Args: []string{"--controllers=none", "--source-allow=127.0.0.1"}})
})

// user runs commands in a namespace.
type user struct {
	*testing.T
	access    *harness.Access
	namespace string
}

// administrator returns a cluster administrator with a new namespace, and marks the test as parallel.
func administrator(t *testing.T) user {
	t.Parallel()
	return user{t, hosted().Access, hosted().Namespace(t)}
}

// limitedTo returns a user who has only these verbs on these resources.
func (u user) limitedTo(verbs, resources string) user {
	name := harness.RandomName()
	u.kubectl("", "create", "role", name, "--verb", verbs, "--resource", resources)
	u.kubectl("", "create", "rolebinding", name, "--role", name, "--user", name)
	limited := user{u.T, u.access.As(u, name), u.namespace}
	harness.Eventually(u, func() error {
		_, err := limited.access.TryKubectl(u, "", "-n", u.namespace, "auth", "can-i", strings.Split(verbs, ",")[0], strings.Split(resources, ",")[0])
		return err
	})
	return limited
}

func (u user) kubectl(stdin string, args ...string) string {
	u.Helper()
	return u.access.Kubectl(u, stdin, append(args, "-n", u.namespace)...)
}

func (u user) plugin(args ...string) string {
	u.Helper()
	return u.access.Plugin(u, "", append(args, "-n", u.namespace)...)
}

// rejected runs a command that must exit with 1, and returns its output.
func (u user) rejected(args ...string) string {
	u.Helper()
	printed, err := u.access.TryPlugin(u, "", append(args, "-n", u.namespace)...)
	if code := exitCode(u.T, err); code != 1 {
		u.Errorf("%v exited with %d:\n%s", args, code, printed)
	}
	return printed
}

// awaitStatus waits until the status of an object has all the parts, and returns it.
func (u user) awaitStatus(object string, parts ...string) (printed string) {
	u.Helper()
	harness.Eventually(u, func() error {
		printed = u.plugin("status", object)
		return checkContains(printed, parts...)
	})
	return printed
}

var padding = regexp.MustCompile(` +`)

// checkContains returns an error unless the text contains every part. It ignores column padding.
func checkContains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(padding.ReplaceAllString(text, " "), part) {
			return errors.New("missing " + part + " in:\n" + text)
		}
	}
	return nil
}

func exitCode(t *testing.T, err error) int {
	t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	harness.Check(t, err)
	return 0
}

func example(t *testing.T, kind harness.Kind, replacements ...string) string {
	return strings.NewReplacer(replacements...).Replace(harness.Read(t, harness.Path("artifacts", "examples", kind.Examples, "basic.yaml")))
}
