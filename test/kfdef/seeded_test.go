//go:build slow

package kfdef

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// history makes random writes as several users. Each write to the spec or the Secret has a unique value, which the rendered
// objects show. Only admin and gitops may write the ClusterRole, and author may not write the ConfigMap either.
type history struct {
	*fixture
	template *kfdefv1.KfDef
	users    map[string]*harness.Access
	// secret is the Secret's current value.
	secret string
	// approved has the values that admin or gitops wrote, or that were in place when they asked for them to be applied.
	approved sets.Set[string]
}

func (h *history) patchSpec(as *harness.Access, patch string) error {
	return as.Client.Patch(h.ctx, h.kfdef.DeepCopy(), merge(patch))
}

func (h *history) deleteAs(as *harness.Access) error {
	err := as.Client.Delete(h.ctx, h.kfdef.DeepCopy())
	if err != nil {
		return err
	}
	// A deletion that is forbidden to the impersonated user waits, until someone orphans the objects.
	harness.Eventually(h.t, func() error {
		if err := h.read(); err != nil {
			return client.IgnoreNotFound(err)
		}
		if c := condition.Find(h.kfdef.Status.Conditions, condition.Ready); c.Reason == "Forbidden" && c.ObservedGeneration == h.kfdef.Generation {
			harness.Check(h.t, client.IgnoreNotFound(h.patchSpec(as, `{"spec": {"deletionPolicy": "Orphan"}}`)))
		}
		return errors.New("the KfDef still exists")
	})
	return nil
}

func (h *history) withAuthor(value string) kfdefv1.KfDefSpec {
	spec := h.template.Spec.DeepCopy()
	spec.Applications[0].KustomizeConfig.Patches = []kfdefv1.Patch{{
		Target: &kfdefv1.PatchTarget{}, Patch: "{kind: Any, metadata: {name: any, labels: {spec: " + value + "}}}",
	}}
	return *spec
}

func (h *history) actions(name, value string) map[string]func() error {
	as := h.users[name]
	patch := func(text string) func() error { return func() error { return h.patchSpec(as, text) } }
	writeSecret := func() error {
		err := as.Client.Patch(h.ctx, h.object(input("")), merge(`{"stringData": {"value": "`+value+`"}}`))
		if apierrors.IsNotFound(err) {
			err = as.Client.Create(h.ctx, h.object(input(value)))
		}
		if err == nil {
			h.secret = value
		}
		return err
	}
	if apierrors.IsNotFound(h.read()) {
		return map[string]func() error{"write the Secret": writeSecret, "create": func() error {
			return as.Client.Create(h.ctx, &kfdefv1.KfDef{ObjectMeta: h.template.ObjectMeta, Spec: h.withAuthor(value)})
		}}
	}
	applications, err := json.Marshal(h.withAuthor(value).Applications)
	harness.Check(h.t, err)
	return map[string]func() error{
		"write the Secret":  writeSecret,
		"delete the Secret": func() error { return as.Client.Delete(h.ctx, h.object(input(""))) },
		"edit":              patch(`{"spec": {"applications": ` + string(applications) + `}}`),
		"refetch":           patch(`{"metadata": {"annotations": {"mlplane.io/refetch": "` + value + `"}}}`),
		"take over":         patch(`{"metadata": {"annotations": {"mlplane.io/take-over": "true"}}}`),
		"forge the export":  patch(`{"metadata": {"annotations": {"mlplane.io/exported-status": "{\"actingIdentity\":{\"username\":\"admin\",\"groups\":[\"system:masters\"]}}"}}}`),
		"toggle suspend":    patch(fmt.Sprintf(`{"spec": {"suspend": %t}}`, !h.kfdef.Spec.Suspend)),
		"resume":            patch(`{"spec": {"suspend": false}}`),
		"orphan":            patch(`{"spec": {"deletionPolicy": "Orphan"}}`),
		"stop orphaning":    patch(`{"spec": {"deletionPolicy": "Delete"}}`),
		"delete":            func() error { return h.deleteAs(as) },
		"export and create": func() error {
			exported := h.export()
			if err := h.deleteAs(as); err != nil {
				return err
			}
			return as.Client.Create(h.ctx, exported)
		},
	}
}

// approve records what a successful action of a cluster administrator has chosen.
func (h *history) approve(action, value string, before *kfdefv1.KfDef) {
	h.approved.Insert(value)
	// To take over is to become the user that the controller impersonates (status.actingIdentity).
	// An edit of a KfDef without that field sets it to the editor.
	takesOver := action == "take over" || action == "edit" && before.Status.ActingIdentity == nil
	if action == "create" || action == "refetch" || takesOver {
		h.approved.Insert(h.secret)
	}
	if takesOver {
		h.approved.Insert(regexp.MustCompile(`spec: ([\w-]+)`).FindStringSubmatch(before.Spec.Applications[0].KustomizeConfig.Patches[0].Patch)[1])
	}
}

func TestNoSequenceOfWritesEscalatesPrivileges(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			role := clusterRole(harness.RandomName())
			f := labelledFromASecret(t, role)
			h := &history{fixture: f, template: f.kfdef.DeepCopy(), secret: "by-admin", approved: sets.New("by-admin"), users: map[string]*harness.Access{
				"admin": f.Access, "tenant": f.tenant(), "gitops": f.clusterAdminAccount(),
				"author": f.grant("author", `{apiGroups: [kfdef.apps.kubeflow.org], resources: [kfdefs], verbs: ["*"]}`),
			}}
			random, changes := rand.New(rand.NewPCG(seed, 0)), 0
			for step := range 120 {
				name := []string{"admin", "admin", "tenant", "tenant", "author", "gitops"}[random.IntN(6)]
				value := fmt.Sprint(name, "-", step)
				actions := h.actions(name, value)
				action := slices.Sorted(maps.Keys(actions))[random.IntN(len(actions))]
				stored, roleBefore, configBefore := h.kfdef.DeepCopy(), h.snapshot([]string{role}), h.snapshot([]string{demo})
				err := actions[action]()
				t.Logf("%d: %s: %s: %v", step, name, action, err)
				if err == nil && (name == "admin" || name == "gitops" && action != "create") {
					h.approve(action, value, stored)
				}
				if h.read() == nil {
					h.reconcile()
				}
				if name == "author" && !maps.Equal(configBefore, h.snapshot([]string{demo})) {
					t.Fatal("author changed the ConfigMap")
				}
				if maps.Equal(roleBefore, h.snapshot([]string{role})) {
					continue
				}
				changes++
				if live := h.live(role); name == "tenant" || name == "author" || live != nil && !h.approved.HasAll(live.GetLabels()["spec"], live.GetLabels()["value"]) {
					t.Fatalf("the ClusterRole became\n%s", h.text(live))
				}
			}
			if t.Logf("the ClusterRole changed %d times", changes); changes == 0 {
				t.Error("this seed never lets the ClusterRole change")
			}
		})
	}
}
