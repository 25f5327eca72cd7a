package kfdef

import (
	"strconv"

	"github.com/mlplane/mlplane/internal/overview"
	"github.com/mlplane/mlplane/internal/progress"
	"github.com/mlplane/mlplane/internal/state"
	"github.com/mlplane/mlplane/internal/store"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

var view = overview.Of[kfdefv1.KfDef]{
	Conditions: func(k *kfdefv1.KfDef) []condition.Condition { return k.Status.Conditions },
	State:      state.OfKfDef,
}

var selectable = []store.Field[kfdefv1.KfDef]{view.StateField()}

var columns = []store.Column[kfdefv1.KfDef]{
	view.StateColumn(),
	view.ReadyColumn(),
	view.ReasonColumn(),
	{Name: "Applications", Description: "How many applications are ready, out of all.", Cell: progress.ReadyApplications},
	{Name: "Objects", Description: "How many objects the KfDef manages.", Cell: func(k *kfdefv1.KfDef) string {
		return strconv.Itoa(len(k.Status.Inventory))
	}},
	view.SteadyColumn(),
	{Name: "Acts As", Description: "Whose rights the KfDef uses.", Wide: true, Cell: func(k *kfdefv1.KfDef) string {
		if k.Status.ActingIdentity == nil {
			return "<none>"
		}
		return k.Status.ActingIdentity.Username
	}},
	overview.Wide(view.MessageColumn()),
}
