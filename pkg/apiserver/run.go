package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/mlplane/mlplane/pkg/controllers"
)

// Run serves until ctx is canceled or a component fails. Once the server is ready, it prints how to connect to out.
// If it returns fence.ErrRestart, etcd's contents were replaced under the server, and the process must be started again.
func Run(ctx context.Context, options *Options, kinds Kinds, enabled []controllers.Controller, out io.Writer) error {
	if err := options.complete(); err != nil {
		return err
	}
	backend, err := options.openBackend(ctx)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer backend.close()
	if backend.embedded == nil {
		defer backend.records.RegisterServer(ctx)()
	}
	identity, _, err := backend.records.Identity(ctx)
	if err != nil {
		return err
	}
	if identity.Restoring {
		return errors.New("a restore into this store was interrupted: run `mlplane restore` again")
	}
	s := &server{options: options, backend: backend, storeID: identity.ID}
	if err := s.assemble(ctx, kinds); err != nil {
		return err
	}
	return s.run(ctx, enabled, out)
}

func (s *server) run(ctx context.Context, enabled []controllers.Controller, out io.Writer) error {
	backups, err := s.newBackupScheduler(ctx)
	if err != nil {
		return err
	}
	s.exportMetrics()
	components, ctx := errgroup.WithContext(ctx)
	// The controllers are clients of the API, so it outlives them.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	components.Go(func() error { return s.generic.PrepareRun().RunWithContext(serving) })
	components.Go(func() error {
		defer stopServing()
		if err := s.awaitReady(ctx); err != nil {
			return err
		}
		s.announce(out)
		go releaseIdleMemory(ctx)
		components.Go(func() error { backups.Run(ctx); return nil })
		// lead runs the controllers whenever this replica is the leader.
		return s.lead(ctx, enabled)
	})
	components.Go(func() error { s.issuer.Run(ctx); return nil })
	components.Go(func() error { return s.backend.run(ctx) })
	components.Go(func() error { s.holds.Run(ctx); return nil }) // Tracks the objects that are observe-only after a restore.
	// Responds with 503 if an external etcd is emptied or replaced. With a host cluster, the registrar does that.
	if s.monitor != nil && s.host == nil {
		components.Go(func() error { return s.monitor.RunStandalone(ctx, s.fences) })
	}
	if s.registrar != nil {
		components.Go(func() error { return s.registrar.Run(ctx) })
	}
	if err := components.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *server) awaitReady(ctx context.Context) error {
	self, err := discovery.NewDiscoveryClientForConfig(s.loopback())
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return self.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
	})
}

func (s *server) announce(out io.Writer) {
	if s.host != nil {
		fmt.Fprintf(out, "mlplane is serving at %s for the cluster at %s.\nDirect clients use that cluster's credentials, and trust %s.\n",
			s.files.url, s.host.config.Host, s.files.caFile())
		return
	}
	fmt.Fprintf(out, "mlplane is serving at %s, standalone. To use it:\n\n  export KUBECONFIG=%q\n  kubectl get ml\n\n",
		s.files.url, s.files.kubeconfig())
}
