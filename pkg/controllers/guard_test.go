package controllers

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/internal/storage/recovery/observeonly"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// oneHold is a holdStore with at most one hold. A hold keeps a restored object observe-only. A released hold has no state.
type oneHold struct {
	recovery.Hold
}

func (h *oneHold) Get(id string) (recovery.Hold, bool)            { return h.Hold, h.ID == id }
func (h *oneHold) OnRelease(context.Context, func(recovery.Hold)) {}

func (h *oneHold) Update(_ context.Context, hold recovery.Hold) error {
	h.Hold = hold
	return nil
}

func (h *oneHold) Replace(context.Context, []recovery.Hold, []recovery.Hold) error {
	h.Hold = recovery.Hold{}
	return nil
}

func TestAHoldIsReleasedOnlyIfTheObjectIsSeenToMatch(t *testing.T) {
	scheme, err := NewScheme(kinds.All.AddToScheme)
	if err != nil {
		t.Fatal(err)
	}
	ready := condition.Condition{Type: condition.Ready, Status: metav1.ConditionTrue}
	updating := condition.Condition{Type: condition.Ready, Status: metav1.ConditionFalse, Reason: "Updating"}
	outage := condition.Condition{Type: sagemakerv1.ConditionSynced, Status: metav1.ConditionFalse}
	nothing := func(*observeonly.Recorder) error { return nil }
	for name, c := range map[string]struct {
		conditions []condition.Condition
		reconcile  func(*observeonly.Recorder) error
		secondary  bool
		want       recovery.State
	}{
		"it matches":              {[]condition.Condition{ready}, nothing, false, ""},
		"a secondary controller":  {[]condition.Condition{ready}, nothing, true, recovery.Observing},
		"a rollout is under way":  {[]condition.Condition{updating}, nothing, false, recovery.Observing},
		"AWS is not reachable":    {[]condition.Condition{ready, outage}, nothing, false, recovery.Observing},
		"a read fails":            {[]condition.Condition{ready}, func(r *observeonly.Recorder) error { r.ReadFailed(); return nil }, false, recovery.Observing},
		"the reconcile fails":     {[]condition.Condition{ready}, func(*observeonly.Recorder) error { return errors.New("failure") }, false, recovery.Observing},
		"the status changes":      {[]condition.Condition{ready}, func(r *observeonly.Recorder) error { r.WroteObject(); return nil }, false, recovery.Observing},
		"an external write waits": {[]condition.Condition{ready}, func(r *observeonly.Recorder) error { return r.Block("DeleteEndpoint") }, false, recovery.Waiting},
	} {
		object := &sagemakerv1.HostingDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b", UID: "uid"}}
		object.Status.Conditions = c.conditions
		store, key := fake.NewClientBuilder().WithScheme(scheme).WithObjects(object).WithStatusSubresource(object).Build(), client.ObjectKeyFromObject(object)
		hold := &oneHold{recovery.Hold{ID: "hostingdeployment/a/b", State: recovery.Observing, Object: key, UID: "uid"}}
		g := &guard{kind: kinds.HostingDeployment.Untyped(), secondary: c.secondary, holds: hold, reader: store, writer: store, now: time.Now}
		g.next = reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, c.reconcile(observeonly.From(ctx))
		})
		g.searched.Store(true)
		_, _ = g.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		if err := store.Get(t.Context(), key, object); err != nil {
			t.Fatal(err)
		}
		if reason := readiness.Of(object.Status.Conditions).Reason; hold.State != c.want || (reason == ReasonAwaitingRelease) != (c.want == recovery.Waiting) {
			t.Errorf("%s: the hold is %q and the reason %q, want %q", name, hold.State, reason, c.want)
		}
	}
}

func TestAFailedControllerIsRestartedWithABackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		failures := 0
		Controller{Kind: kinds.KfDef.Untyped(), Setup: func(Environment) error { return errors.New("failure") }}.
			Run(ctx, Connections{Loopback: &rest.Config{Host: "http://127.0.0.1:1"}}, func() { failures++ })
		if failures < 10 || failures > 20 {
			t.Errorf("%d failures in ten minutes", failures)
		}
	})
}
