//go:build corpus

package kfdef

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// setRevision labels each Deployment and its pods with its application and a revision. It also empties the
// webhook configurations, since no pod runs to serve them.
func setRevision(k *kfdefv1.KfDef, revision string) {
	for _, a := range k.Spec.Applications {
		labels := fmt.Sprintf("labels: {test/application: %s, test/revision: %s}", a.Name, revision)
		a.KustomizeConfig.Patches = []kfdefv1.Patch{
			{Target: &kfdefv1.PatchTarget{Kind: ".*WebhookConfiguration"}, Patch: `[{"op": "remove", "path": "/webhooks"}]`},
			{Target: &kfdefv1.PatchTarget{Kind: "Deployment"}, Patch: "{kind: Deployment, metadata: {name: any, " + labels + "}, spec: {template: {metadata: {" + labels + "}}}}"},
		}
	}
}

// dependenciesOf returns an application's direct and indirect dependencies.
func dependenciesOf(k *kfdefv1.KfDef, name string) sets.Set[string] {
	all := sets.New[string]()
	for _, dependency := range k.Spec.Applications[slices.IndexFunc(k.Spec.Applications, func(a kfdefv1.Application) bool { return a.Name == name })].DependsOn {
		all = all.Union(dependenciesOf(k, dependency)).Insert(dependency)
	}
	return all
}

// rollOut starts the pods of one application at a time, and checks that no application is applied before its dependencies
// are healthy. It returns the applications that have pods.
func (f *fixture) rollOut(revision string) sets.Set[string] {
	healthy, appliedAfter := sets.New[string](), map[string]sets.Set[string]{}
	for {
		// The reconcile that finds an application ready also applies its dependents, before it writes the status.
		f.until(func(k *kfdefv1.KfDef) bool { return k.Status.ObservedGeneration == k.Generation })
		var deployments appsv1.DeploymentList
		harness.Check(f.t, f.Client.List(f.ctx, &deployments, client.MatchingLabels{"test/revision": revision}))
		next := ""
		for _, deployment := range deployments.Items {
			if name := deployment.Labels["test/application"]; !healthy.Has(name) {
				next = name
			}
		}
		for _, a := range f.kfdef.Status.Applications {
			started := a.Reason != "WaitingForDependency" || slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool { return d.Labels["test/application"] == a.Name })
			if started && appliedAfter[a.Name] == nil {
				appliedAfter[a.Name] = healthy.Clone()
			}
		}
		if next == "" && len(appliedAfter) == len(f.kfdef.Spec.Applications) {
			break
		}
		f.startPodsOf(next)
		healthy.Insert(next).Delete("")
	}
	f.awaitReady()
	for name, earlier := range appliedAfter {
		if missing := dependenciesOf(f.kfdef, name).Intersection(healthy).Difference(earlier); missing.Len() > 0 {
			f.t.Errorf("%s of %s was applied before %v", revision, name, sets.List(missing))
		}
	}
	return healthy
}

// startPodsOf does the work of the kubelet and a provisioner until an application is ready. With "" it waits until one is progressing.
func (f *fixture) startPodsOf(name string) {
	f.until(func(k *kfdefv1.KfDef) bool {
		f.markMatchingPodsReady(client.MatchingLabels{"test/application": name})
		// The inventory lists the objects that the KfDef manages.
		for _, entry := range k.Status.Inventory {
			if data := claim(entry.Name+", namespace: "+entry.Namespace, ""); entry.Application == name && entry.Kind == "PersistentVolumeClaim" {
				var live corev1.PersistentVolumeClaim
				if f.Client.Get(f.ctx, client.ObjectKeyFromObject(f.object(data)), &live) == nil && live.Spec.VolumeName == "" {
					f.bind(data)
				}
			}
		}
		return slices.ContainsFunc(k.Status.Applications, func(a kfdefv1.ApplicationStatus) bool {
			return a.Name == name && a.State == kfdefv1.ApplicationReady || name == "" && a.State == kfdefv1.ApplicationProgressing
		})
	})
}

func TestTheKubeflowExampleFollowsDependsOn(t *testing.T) {
	f := startEnvironment(t).newFixture(t, nil)
	f.namespace = "kubeflow"
	f.add(namespace(f.namespace))
	f.load(harness.Path("artifacts", "examples", "kubeflow", "kfdef.yaml"), "kubeflow-manifests-2026-04-subset.tar.gz")
	setRevision(f.kfdef, "first")
	f.create(f.Access)
	withPods := f.rollOut("first")
	t.Logf("%d objects are installed, and %d applications have pods", len(f.kfdef.Status.Inventory), withPods.Len())
	f.edit(func(k *kfdefv1.KfDef) { setRevision(k, "second") })
	if upgraded := f.rollOut("second"); !upgraded.Equal(withPods) {
		t.Errorf("only %v were upgraded", sets.List(upgraded))
	}

	// Kubeflow's profile controller would make the Profile the owner of its user's namespace.
	const profile = "{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: kubeflow-user-example-com}}"
	home := f.Namespace(t)
	data := claim("data, namespace: "+home, "a")
	f.setOwner(namespace(home), profile)
	f.add(data)
	f.bind(data)

	var deployments appsv1.DeploymentList
	harness.Check(t, f.Client.List(f.ctx, &deployments))
	events, err := f.Client.Watch(f.ctx, &appsv1.DeploymentList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: deployments.ResourceVersion}})
	harness.Check(t, err)
	defer events.Stop()
	installed := f.kfdef.DeepCopy()
	f.uninstall()
	f.expect(true, profile, namespace(home), data)
	if left := f.kubectl("get", "deployments", "--all-namespaces", "--output=name"); left != "" {
		t.Fatalf("these are left: %s", left)
	}
	removed := sets.New[string]()
	for remaining := len(deployments.Items); remaining > 0; {
		if event := <-events.ResultChan(); event.Type == watch.Deleted {
			name := event.Object.(*appsv1.Deployment).Labels["test/application"]
			if early := dependenciesOf(installed, name).Intersection(removed); early.Len() > 0 {
				t.Errorf("%v were removed before %s", sets.List(early), name)
			}
			removed.Insert(name)
			remaining--
		}
	}
}
