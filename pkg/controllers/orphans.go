package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/storage/recovery"
)

const (
	searchRetry   = 30 * time.Second
	searchTimeout = 10 * time.Minute
)

// searchForOrphans looks, after a restore, for external resources that no stored object accounts for. It replaces the kind's
// Searching hold (an entry in the output of `mlplane recovery`), if it has one, with a hold for each such resource.
// A recovery begins only while the controllers are stopped, so the hold exists before this runs.
func (c Controller) searchForOrphans(ctx context.Context, env Environment) error {
	defer env.guard.searched.Store(true)
	_ = wait.PollUntilContextCancel(ctx, searchRetry, true, func(ctx context.Context) (bool, error) { // It fails only at shutdown.
		search, due := env.Holds.Get(recovery.SearchID(c.Kind.Singular()))
		if !due || c.Secondary {
			return true, nil
		}
		err := c.reportOrphans(ctx, env, search)
		if env.guard.searched.Store(true); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Could not search for orphaned resources", "kind", c.Kind.Kind)
			search.Detail = readiness.Truncate("the search for orphaned resources has failed, and is repeated: " + err.Error())
			_ = env.Holds.Update(ctx, search) // The next attempt writes it again.
		}
		return err == nil, nil
	})
	return nil
}

// reportOrphans also stores what a failed search has found.
func (c Controller) reportOrphans(ctx context.Context, env Environment, search recovery.Hold) error {
	var found []recovery.Hold
	var searchErr error
	if c.FindOrphans != nil {
		ctx, cancel := context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		var orphans []recovery.Orphan
		orphans, searchErr = c.FindOrphans(ctx, env)
		for _, orphan := range orphans {
			found = append(found, orphan.Hold(c.Kind.Singular()))
		}
	}
	if err := env.Holds.Replace(ctx, nil, found); err != nil {
		return err
	}
	if searchErr != nil {
		return searchErr
	}
	return env.Holds.Replace(ctx, []recovery.Hold{search}, nil)
}
