package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	genericserver "k8s.io/apiserver/pkg/server"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // Provides --logging-format=json.
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/fence"
	"github.com/mlplane/mlplane/internal/storage/replication"
	"github.com/mlplane/mlplane/pkg/apiserver"
	"github.com/mlplane/mlplane/pkg/controllers"
	"github.com/mlplane/mlplane/pkg/controllers/cascade"
	"github.com/mlplane/mlplane/pkg/controllers/objectmetrics"
)

func serveCommand() *cobra.Command {
	var (
		server  apiserver.Options
		kinds   kindOptions
		enabled []string
	)
	logging := logsapi.NewLoggingConfiguration()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the API server and its controllers",
		Long: "Run the API server and its controllers.\n\n" +
			"With no flags it is standalone, on loopback, with etcd and credentials in the data directory.\n" +
			"--kubeconfig or --in-cluster runs it as an aggregated API server of a host cluster.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := logsapi.ValidateAndApply(logging, nil); err != nil {
				return err
			}
			controllerlog.SetLogger(klog.Background())
			if err := kinds.complete(); err != nil {
				return err
			}
			selected, err := selectControllers(kinds.controllers(), enabled, server.Selection.APIGroups)
			if err != nil {
				return err
			}
			ctx := genericserver.SetupSignalContext()
			err = apiserver.Run(ctx, &server, kinds.kinds, selected, command.OutOrStdout())
			// etcd's data or membership has changed in a way that only a new process can pick up.
			if (errors.Is(err, fence.ErrRestart) || errors.Is(err, replication.ErrRestart)) && ctx.Err() == nil {
				return replication.Restart(err)
			}
			return err
		},
	}
	server.AddFlags(command.Flags())
	kinds.addFlags(command.Flags())
	addLoggingFlags(command.Flags(), logging)
	command.Flags().StringSliceVar(&enabled, "controllers", slices.Sorted(maps.Keys(kinds.controllers())), "Controllers to run, or none. Those of groups outside --api-groups never run.")
	return command
}

// addLoggingFlags adds the stable logging flags of Kubernetes components. The others need feature gates.
func addLoggingFlags(flags *pflag.FlagSet, logging *logsapi.LoggingConfiguration) {
	var all pflag.FlagSet
	logsapi.AddFlags(logging, &all)
	all.Lookup("logging-format").Usage = "Log format: text or json."
	for _, name := range []string{"logging-format", "log-flush-frequency", "v", "vmodule"} {
		flags.AddFlag(all.Lookup(name))
	}
}

func selectControllers(known map[string]controllers.Controller, names, groups []string) ([]controllers.Controller, error) {
	// Jobs that were migrated from a CRD cannot be deleted without this controller, so it runs even with --controllers=none.
	// Secondary means that it is not the main controller of its kind.
	selected := []controllers.Controller{{Kind: kinds.MPIJob.Untyped(), Setup: cascade.Setup, Secondary: true}}
	if slices.Equal(names, []string{"none"}) {
		names = nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		controller, ok := known[name]
		if !ok {
			return nil, fmt.Errorf("--controllers: unknown name %q; use any of %s, or none by itself", name, strings.Join(slices.Sorted(maps.Keys(known)), ","))
		}
		selected = append(selected, controller, objectmetrics.Controller(controller.Kind))
	}
	return slices.DeleteFunc(selected, func(c controllers.Controller) bool { return !slices.Contains(groups, c.Kind.Group) }), nil
}
