package apply

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// refs parses a list such as "Service/a ConfigMap/b".
func refs(list string) (parsed []kfdefv1.ObjectReference) {
	for text := range strings.FieldsSeq(list) {
		kind, name, _ := strings.Cut(text, "/")
		apiVersion := map[string]string{"Widget": "example.com/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1"}[kind]
		if apiVersion == "" {
			apiVersion = "v1"
		}
		parsed = append(parsed, kfdefv1.ObjectReference{APIVersion: apiVersion, Kind: kind, Name: name})
	}
	return parsed
}

func objectsOf(application, list string) (objects []Object) {
	for _, ref := range refs(list) {
		objects = append(objects, Object{ObjectReference: ref, Application: application})
	}
	return objects
}

// syncWith returns a sync whose inventory has the objects as applied from the Application.Revision "old".
func syncWith(installed []Object, applications ...Application) *Sync {
	s := &Sync{kfdef: &kfdefv1.KfDef{}, cache: &Cache{}, inventory: map[key]kfdefv1.InventoryEntry{}, applications: newApplicationSet(applications)}
	for _, object := range installed {
		s.record(kfdefv1.InventoryEntry{ObjectReference: object.ObjectReference, Application: object.Application, UID: object.Name, Revision: "old"})
	}
	return s
}

func TestWhichPrunesNeedConfirmation(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"Service/a", "", true},
		{"Service/a Service/b", "Service/a", false},
		{"Service/a Service/b Service/c", "Service/a", true},
		{"Service/a", "Service/renamed", false},
		{"Service/a", "Pod/other", true},
		{"Service/a Pod/a Widget/a", "Service/b Pod/b Widget/b", true},
		{"Pod/a ConfigMap/a1 ConfigMap/b1 Secret/c1", "Pod/a ConfigMap/a2 ConfigMap/b2 Secret/c2", false},
	} {
		s := syncWith(objectsOf("app", c.before), Application{Name: "app"})
		if s.markObsolete(objectsOf("app", c.after)); (len(s.unconfirmed) > 0) != c.want || (len(s.prunable(nil)) == 0) != c.want {
			t.Errorf("%q to %q: %v", c.before, c.after, s.kfdef.Status.Inventory)
		}
	}
}

func TestAConfirmationCoversOnlyItsOwnObjects(t *testing.T) {
	first := syncWith(objectsOf("app", "Service/a"), Application{Name: "app"})
	first.markObsolete(nil)
	token := regexp.MustCompile(`\w+$`).FindString(first.unconfirmed[0].Message)
	for installed, want := range map[string]int{"Service/a": 1, "Service/a Service/b": 0} {
		s := syncWith(objectsOf("app", installed), Application{Name: "app"})
		s.kfdef.Annotations = map[string]string{kfdefv1.ConfirmPruneAnnotation: token}
		if s.markObsolete(nil); len(s.prunable(nil)) != want {
			t.Errorf("%s: %v", installed, s.kfdef.Status.Inventory)
		}
	}
}

func TestPruningWaitsForHealth(t *testing.T) {
	for unhealthy, want := range map[string]string{"": "[old removed]", "app": "[]", "other": "[old]"} {
		s := syncWith(append(objectsOf("app", "Pod/kept Pod/old"), objectsOf("gone", "Pod/removed")...), Application{Name: "app"}, Application{Name: "other"})
		s.markObsolete(objectsOf("app", "Pod/kept"))
		var problems []Problem
		if unhealthy != "" {
			problems = []Problem{{Application: unhealthy, Severity: Starting}}
		}
		var names []string
		for _, entry := range s.prunable(problems) {
			names = append(names, entry.Name)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("with %q unhealthy, %v are pruned", unhealthy, names)
		}
	}
}

func TestAnUnhealthyDependencyDelaysOnlyNewRevisions(t *testing.T) {
	objects := objectsOf("c", "Pod/c")
	for _, c := range []struct {
		revision, unhealthy string
		allowed             bool
	}{{"new", "b", false}, {"new", "a", false}, {"new", "unrelated", true}, {"old", "b", true}} {
		s := syncWith(objects, Application{Name: "c", DependsOn: []string{"b"}, Revision: c.revision}, Application{Name: "b", DependsOn: []string{"a"}}, Application{Name: "a"})
		allowed, waiting := s.selectAtDepth(objects, 2, []Problem{{Application: c.unhealthy}})
		if (len(allowed) == 1) != c.allowed || (len(waiting) == 0) != c.allowed {
			t.Errorf("%+v: allowed %v, waiting %v", c, allowed, waiting)
		}
	}
	failed := newApplicationSet([]Application{{Name: "a", Failed: true}, {Name: "b", DependsOn: []string{"a"}}})
	if got := failed.unhealthyDependencies("b", sets.New[string]()); len(got) != 1 {
		t.Errorf("a dependency that failed to render gives %v", got)
	}
}

func TestASharedObjectBelongsToTheApplicationThatIsAppliedFirst(t *testing.T) {
	objects := catalog{}.assignNamespaces(append(objectsOf("base", "Pod/a"), objectsOf("dependent", "Pod/a")...), "default", map[string]int32{"dependent": 1})
	if len(objects) != 1 || objects[0].Application != "base" {
		t.Errorf("got %v", objects)
	}
}

func TestRemovalOrder(t *testing.T) {
	var entries []kfdefv1.InventoryEntry
	for depth, list := range []string{"Namespace/n0 Service/s0 CustomResourceDefinition/crd0 Widget/w0", "PersistentVolumeClaim/c1 Service/s1 Widget/w1"} {
		for _, ref := range refs(list) {
			entries = append(entries, kfdefv1.InventoryEntry{ObjectReference: ref, Depth: int32(depth)})
		}
	}
	var got []string
	for _, batch := range removalStages(entries) {
		got = append(got, batch[0].Name)
	}
	if diff := cmp.Diff([]string{"w1", "s1", "w0", "crd0", "s0", "c1", "n0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestDescendantsEndOnACycle(t *testing.T) {
	if got := (ownerGraph{"a": {{uid: "b"}}, "b": {{uid: "c"}, {uid: "a"}}}).descendants("a"); len(got) != 2 {
		t.Errorf("got %v", got)
	}
}

func TestAJobRunsOncePerManifest(t *testing.T) {
	objects, err := parse(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {ttlSecondsAfterFinished: 0}}")
	if err != nil {
		t.Fatal(err)
	}
	c := &change{Sync: &Sync{RetryFailedJobs: true}, Object: objects[0]}
	for entry, want := range map[kfdefv1.InventoryEntry]bool{
		{}: false,
		{UID: "1", Revision: "r", Digest: c.manifestDigest(), JobResult: jobComplete}: true,
		{UID: "1", Revision: "r", Digest: c.manifestDigest(), JobResult: jobFailed}:   false,
		{UID: "1", Revision: "r", Digest: "other"}:                                    false,
		{UID: "from an older release"}:                                                true,
	} {
		if c.entry = entry; c.hasAlreadyRun() != want {
			t.Errorf("%+v: want %t", entry, want)
		}
	}
}

func TestEveryFieldThatDeletesAFinishedJobIsATTL(t *testing.T) {
	for manifest, want := range map[string]bool{
		"{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: a}, spec: {runPolicy: {ttlSecondsAfterFinished: 0}}}":     true,
		"{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: a}, spec: {runPolicy: {deleteAfterFinishedSeconds: 0}}}": true,
		"{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: a}, spec: {runPolicy: {backoffLimit: 0}}}":               false,
	} {
		if objects, err := parse(t, manifest); err != nil || objects[0].hasTTL != want {
			t.Errorf("%s: want %t, error %v", manifest, want, err)
		}
	}
}

func TestARenamedApplicationNeedsTheSameConfirmation(t *testing.T) {
	for _, c := range []struct {
		renamed, other string
		want           bool
	}{
		{"Service/a", "Pod/other", true},
		{"Service/a Service/b ConfigMap/c2 ConfigMap/d2", "Pod/other", false},
		{"Service/a ConfigMap/c2 ConfigMap/d2", "Pod/other", false},
		// The application is removed, and one that was already installed has one of its objects.
		{"", "Pod/other Service/a", false},
	} {
		installed := append(objectsOf("old", "Service/a Service/b ConfigMap/c1 ConfigMap/d1"), objectsOf("other", "Pod/other")...)
		s := syncWith(installed, Application{Name: "new"}, Application{Name: "other"})
		if s.markObsolete(append(objectsOf("new", c.renamed), objectsOf("other", c.other)...)); (len(s.unconfirmed) > 0) != c.want {
			t.Errorf("%+v: %v", c, s.kfdef.Status.Inventory)
		}
	}
}

func TestAMisspelledAnnotationDeletesNothing(t *testing.T) {
	for _, value := range []string{"True", "yes", "False", "true "} {
		s := syncWith(nil)
		s.kfdef.Spec.Recreate = true
		s.graphs = map[string]ownerGraph{"": {}}
		plain, kept := &unstructured.Unstructured{}, &unstructured.Unstructured{}
		kept.SetAnnotations(map[string]string{kfdefv1.KeepAnnotation: value})
		if reason, err := (removal{Sync: s}).reasonToRetain(t.Context(), kfdefv1.InventoryEntry{}, kept); reason != reasonKeep {
			t.Errorf("keep: %q is deleted (%v)", value, err)
		}
		for annotation, c := range map[string]*change{"keep": {Sync: s, live: kept}, "recreate": {Sync: s, live: plain, Object: Object{recreate: value}}} {
			if advice, err := c.whyNotRecreate(t.Context()); advice == "" {
				t.Errorf("%s: %q is recreated (%v)", annotation, value, err)
			}
		}
	}
}
