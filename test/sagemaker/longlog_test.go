//go:build slow

package sagemaker

import (
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

// The host is the cluster's kube-apiserver, which proxies the request to mlplane.
func TestLogStreamsThroughTheHostForOverAMinute(t *testing.T) {
	e := newEndpoint(t, "long-lived")
	stream := harness.Follow(t, e.PluginCommand(t, e.logs("--follow")...))
	stream.Expect(t, "serving main")
	opened := time.Now()
	// The package's other tests run while the minute passes.
	t.Parallel()
	time.Sleep(time.Until(opened.Add(62 * time.Second)))
	e.addLogLine("main/i-0", "still here", time.Now())
	stream.Expect(t, "still here")

	harness.Check(t, e.Client.Delete(ctx, e.HostingDeployment))
	rest, err := stream.Rest(t)
	harness.Check(t, err)
	expectEqual(t, rest, "")
}
