//go:build slow

package mpijob

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const encryption = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [mpijobs.kubeflow.org]
  providers:
  - aesgcm: {keys: [{name: test, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}
`

func TestSavedLogsAreEncryptedWithTheJobs(t *testing.T) {
	host := harness.StartCluster(t)
	s := harness.StartServer(t, harness.ServerOptions{Host: host, Args: []string{"--encryption-provider-config=" + harness.Write(t, "encryption.yaml", encryption)}})
	d := demo{t, host.Client, host.Namespace(t)}
	d.create("v2beta1")
	// runsAll starts the job's pods on a fake node, and returns the launcher pod.
	d.write(newKubelet(d).runsAll(), succeeded)
	d.job(is(v2beta1.JobSucceeded), func(job *v2beta1.MPIJob) bool { return len(job.Status.History[0].SavedLogs) > 0 })
	harness.Contains(t, host.Kubectl(t, "", "get", "--raw", d.logPath("v2beta1", "attempt=1")), "last line of demo-launcher")

	s.Kill()
	logFiles, err := filepath.Glob(filepath.Join(s.DataDir, "etcd", "member", "wal", "*.wal"))
	harness.Check(t, err)
	written := harness.Read(t, logFiles[0])
	d.equal("etcd's write-ahead log has the key, and the plain value",
		[]bool{strings.Contains(written, "/logs/"+d.namespace), strings.Contains(written, `"role":"Launcher"`)}, "[true false]")
}
