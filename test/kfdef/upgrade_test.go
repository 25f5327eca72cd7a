//go:build slow

package kfdef

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestAnUpgradeFromTheFirstReleaseChangesNothing(t *testing.T) {
	cluster := harness.StartCluster(t)
	server := harness.NewServer(t, harness.ServerOptions{Host: cluster, Args: []string{"--source-allow", "127.0.0.1"}})
	current := server.Process
	// This is the binary of the first release, commit c774b7c.
	server.Process = harness.NewProcess(t, harness.Tool(t, "mlplane-c774b7c"), current.Args...)
	server.Env = current.Env
	server.Start(t)
	env := environment{cluster, server}

	// overlay and stack are named after their render modes. The repo colored generates the ConfigMap demo from parameters.
	overlay, stack, fromSecret := env.newFixture(t, base(web, demo)), env.newFixture(t, nil), env.newFixture(t, colored)
	far := configMap("far, namespace: "+overlay.namespace, "")
	stack.publish(base(far))
	stack.kfdef.Spec.Applications = []kfdefv1.Application{application(kfdefv1.StackApplication, "app/base")}
	fromSecret.feedFromSecret("color")
	overlay.create(overlay.tenant())
	stack.create(stack.clusterAdminAccount())
	fromSecret.create(cluster.Access)
	fixtures := map[*fixture][]string{overlay: {demo}, stack: {far, namespace(stack.namespace)}, fromSecret: {demo}}
	for f := range fixtures {
		f.awaitHealthy()
	}
	overlay.kubectl("set", "env", "deployment/web", "EARLIER=by-hand")
	overlay.kubectl("rollout", "restart", "deployment/web")
	state := func() map[string][]any {
		states := map[string][]any{"web": {overlay.live(web).GetGeneration()}}
		for f, manifests := range fixtures {
			harness.Check(t, f.read())
			states[f.namespace] = []any{f.kfdef.Status.ActingIdentity, len(f.kfdef.Status.Inventory), f.requests.Load()}
			for _, manifest := range manifests {
				states[f.namespace] = append(states[f.namespace], f.live(manifest).GetResourceVersion())
			}
		}
		return states
	}
	before := state()

	server.Stop(t)
	server.Process = current
	server.Start(t)
	for f := range fixtures {
		f.until(func(k *kfdefv1.KfDef) bool {
			// Only the new server records, for each managed object, the revision that it was applied from.
			return k.Status.Inventory[0].Revision != "" && k.Status.Applications[0].State != kfdefv1.ApplicationFailed
		})
		f.awaitHealthy()
	}
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Error(diff)
	}
	harness.Contains(t, overlay.text(overlay.kfdef.Status), "renderMode: Overlay", "EARLIER")
	stack.edit(func(k *kfdefv1.KfDef) { k.Spec.Applications[0].Name = "renamed" })
	stack.awaitReady()
	harness.Contains(t, stack.text(stack.kfdef.Status), "renderMode: Stack", ":gitops")
	stack.expect(true, far)

	// This upgrades the KfDef's source, not the server.
	overlay.upgrade(base(web, strings.Replace(demo, "one", "two", 1)))
	overlay.awaitWithout(web, "EARLIER")
	harness.Contains(t, overlay.text(overlay.live(web)), "restartedAt")
}
