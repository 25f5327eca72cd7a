package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/cli/admin"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// recoveryCommand lists the objects that the controllers only observe after a restore, until an administrator releases them.
func recoveryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recovery",
		Short: "After a restore, list the objects that wait to be released, and the resources left without an object",
		Args:  cobra.NoArgs,
	}
	output := command.Flags().StringP("output", "o", "table", "Output format: table or json.")
	command.AddCommand(releaseCommand())
	return withCluster(command, func(config *rest.Config, kinds []genericregistry.Kind, _ []string) error {
		if *output != "table" && *output != "json" {
			return fmt.Errorf("--output must be table or json, not %q", *output)
		}
		pending, err := admin.ReadRecovery(command.Context(), config, kinds, command.OutOrStdout())
		if err != nil {
			return err
		}
		if *output == "json" {
			return pending.PrintJSON()
		}
		return pending.Print()
	})
}

func releaseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "release (ID... | --all)",
		Short: "Let the controllers take the steps that `mlplane recovery` lists",
	}
	all := command.Flags().Bool("all", false, "Release everything. This also deletes the pods of jobs that the restored store lacks (state Missing).")
	return withCluster(command, func(config *rest.Config, kinds []genericregistry.Kind, ids []string) error {
		if *all == (len(ids) > 0) {
			return errors.New("give either IDs from `mlplane recovery`, or --all")
		}
		pending, err := admin.ReadRecovery(command.Context(), config, kinds, command.OutOrStdout())
		if err != nil {
			return err
		}
		return pending.Release(command.Context(), ids)
	})
}
