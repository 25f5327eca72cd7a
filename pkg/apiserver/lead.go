package apiserver

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// lead runs the controllers on one replica. Each stops while its API group is fenced, that is, responds with 503.
func (s *server) lead(ctx context.Context, enabled []controllers.Controller) error {
	scheme, err := controllers.NewScheme(s.api.addPublicTypes)
	if err != nil {
		return err
	}
	connections := controllers.Connections{Loopback: s.loopback(), DataDir: s.backend.dataDir, SavedLogs: s.backend.savedLogs, StoreID: s.storeID, Scheme: scheme, Holds: s.holds}
	if s.host != nil {
		connections.Host = s.host.config
	}
	return s.backend.records.RunAsLeader(ctx, func(ctx context.Context) error {
		groups, ctx := errgroup.WithContext(ctx)
		for name, fence := range s.fences {
			groups.Go(func() error {
				return fence.WhileUnblocked(ctx, func(ctx context.Context) error { return s.runGroup(ctx, name, enabled, connections) })
			})
		}
		return groups.Wait()
	})
}

// runGroup runs the controllers of one API group until ctx ends.
func (s *server) runGroup(ctx context.Context, group string, enabled []controllers.Controller, connections controllers.Connections) error {
	s.runningGroups.Add(1)
	defer s.runningGroups.Add(-1)
	// Another replica may just have put holds on restored objects, which makes them observe-only.
	if err := retryUntilDone(ctx, s.holds.Load); err != nil {
		return err
	}
	var running errgroup.Group
	for _, controller := range enabled {
		if controller.Kind.Group == group {
			running.Go(func() error {
				controller.Run(ctx, connections, controllerFailures.WithLabelValues(controller.Kind.Kind).Inc)
				return nil
			})
		}
	}
	for i, names := range genericregistry.NamesOf(s.backend.kinds) {
		if names.Group == group {
			running.Go(func() error { s.holds.Prune(ctx, s.backend.kinds[i]); return nil })
		}
	}
	return running.Wait()
}

// recoverStandalone makes every object observe-only if the store was restored. With a host cluster, fence.Pairing does that.
func (s *server) recoverStandalone(ctx context.Context) error {
	records := s.backend.records
	if identity, _, err := records.Identity(ctx); err != nil || !identity.Restored {
		return err
	}
	return records.WithLock(ctx, "pairing", func(ctx context.Context) error {
		identity, _, err := records.Identity(ctx)
		if err != nil || !identity.Restored {
			return err
		}
		if err := s.holds.Begin(ctx, recovery.Start{}); err != nil {
			return err
		}
		identity.Restored = false
		return records.SetIdentity(ctx, identity)
	})
}

// retryUntilDone repeats attempt every second until it succeeds, or ctx ends.
func retryUntilDone(ctx context.Context, attempt func(context.Context) error) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) { return attempt(ctx) == nil, nil })
}
