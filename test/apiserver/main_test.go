// Package apiserver_test checks what all kinds share, on the real binary with its controllers off.
package apiserver_test

import (
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var noControllers = []string{"--controllers", "none"}

var (
	standalone = harness.PerPackage(func(t harness.T) *harness.Server {
		tokens := harness.Write(t, "tokens.csv", "secret-token,ci,1\r\n")
		return harness.StartServer(t, harness.ServerOptions{Args: append([]string{"--token-auth-file", tokens}, noControllers...)})
	})
	cluster = harness.PerPackage(harness.StartCluster)
	hosted  = harness.PerPackage(func(t harness.T) *harness.Server {
		return harness.StartServer(t, harness.ServerOptions{Host: cluster(), Args: noControllers})
	})
)

// host returns the Kubernetes cluster whose kube-apiserver proxies to the server.
func host() *harness.Cluster {
	hosted()
	return cluster()
}

// eachRoute runs a test through kube-apiserver and against a server without a cluster, each in a namespace of its own.
func eachRoute(t *testing.T, test func(t *testing.T, access *harness.Access, namespace string)) {
	t.Run("host", func(t *testing.T) { test(t, host().Access, host().Namespace(t)) })
	t.Run("direct", func(t *testing.T) { test(t, standalone().Access, harness.RandomName()) })
}

// eachKind runs a test for every kind in every version, by both routes.
func eachKind(t *testing.T, test func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind)) {
	for _, kind := range harness.AllVersions {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) { test(t, access, namespace, kind) })
		})
	}
}
