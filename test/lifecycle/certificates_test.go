//go:build slow

package lifecycle_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// A serving certificate expires after 6 s here, and a CA after a minute.
func TestRotationAndARollingRestartLoseNoRequest(t *testing.T) {
	t.Parallel()
	_, endpoints := harness.StartEtcd(t, replicaCount)
	cluster := harness.StartCluster(t)
	replicas := startReplicas(t, cluster, harness.WithoutControllers("--etcd-servers", endpoints, "--certificate-lifetime", "6s")...)
	bundle := func() string {
		return cluster.Kubectl(t, "", "get", "apiservice", "v1.kfdef.apps.kubeflow.org", "-o", "jsonpath={.spec.caBundle}")
	}
	first, _ := base64.StdEncoding.DecodeString(bundle())

	stop, sent := make(chan struct{}), make(chan error)
	var requests, retries int
	go func() {
		for example := harness.KfDef.Example(t, "default", ""); ; requests++ {
			select {
			case <-stop:
				sent <- nil
				return
			case <-time.After(100 * time.Millisecond):
			}
			example.SetName(fmt.Sprint("n", requests))
			// client-go also retries ten times after a Retry-After.
			if err := retry.OnError(wait.Backoff{Steps: 10, Duration: time.Second}, func(error) bool { retries++; return true }, func() error {
				return client.IgnoreAlreadyExists(cluster.Client.Create(ctx, example.DeepCopy()))
			}); err != nil {
				<-stop
				sent <- err
				return
			}
		}
	}()
	harness.Eventually(t, func() error {
		if now, _ := base64.StdEncoding.DecodeString(bundle()); bytes.Contains(now, first) {
			time.Sleep(2 * time.Second)
			return errors.New("the first CA is still trusted")
		}
		return nil
	})
	// The restarts also make kube-apiserver open new connections, and so verify the new certificates.
	for _, replica := range replicas {
		replica.Stop(t)
		replica.Start(t)
	}
	close(stop)
	harness.Check(t, <-sent)
	if stored := len(listAll(t, cluster.Access)); stored != requests {
		t.Errorf("%d of %d objects are stored", stored, requests)
	}
	t.Logf("%d requests, %d retries", requests, retries)
}

func TestNewConnectionsWorkAfterTheCertificateHasExpired(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--certificate-lifetime", "10s")})
	// Two and a half lifetimes. Each run of kubectl is a new connection.
	time.Sleep(25 * time.Second)
	server.Kubectl(t, "", "get", "ml")
}
