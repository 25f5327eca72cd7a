package mpijob

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Nothing but the log changes in this test, so only polling can update the job.
func TestProgressAndAHangAreFoundByPolling(t *testing.T) {
	t.Parallel()
	d := start(t, `runPolicy: {backoffLimit: 0, failurePolicy: {action: RestartGang}, progressPolicy: {pattern: 'step (\d+)', deadlineSeconds: 4, startupDeadlineSeconds: 600}}`)
	var reads atomic.Int32
	listener := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if reads.Add(1) == 4 {
			fmt.Fprintln(w, time.Now().UTC().Format(time.RFC3339Nano), "step 7")
		}
	}))
	t.Cleanup(listener.Close)
	d.addNode(d.namespace, listener.Listener.Addr().(*net.TCPAddr).Port)
	node := kubelet{demo: d}
	// runs binds a pod to the fake node, and marks it as running.
	node.runs(d.worker(0))
	node.runs(d.worker(1))
	launcher := node.runs(d.launcher())
	d.write(launcher, assignPodIP)

	d.job(func(job *v2beta1.MPIJob) bool { return job.Status.Progress != nil && job.Status.Progress.Value == "7" })
	d.job(is(v2beta1.JobFailed, "no progress for 4s"))
}
