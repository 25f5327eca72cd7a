package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/cli/admin"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// withCluster makes a command that finds its cluster as kubectl does.
func withCluster(command *cobra.Command, run func(config *rest.Config, kinds []genericregistry.Kind, args []string) error) *cobra.Command {
	files, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	command.Flags().StringVar(&files.ExplicitPath, "kubeconfig", "", "Kubeconfig file to use (default as for kubectl).")
	command.Flags().StringVar(&overrides.CurrentContext, "context", "", "Context of the kubeconfig to use.")
	command.RunE = func(_ *cobra.Command, args []string) error {
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, overrides).ClientConfig()
		if err != nil {
			return err
		}
		config.QPS = -1
		kinds, err := offlineKinds()
		if err != nil {
			return err
		}
		return run(config, kinds, args)
	}
	return command
}

// offlineKinds returns the kinds for commands that do not run the server.
func offlineKinds() ([]genericregistry.Kind, error) {
	return (&kindOptions{}).kinds(genericregistry.Environment{})
}

// withAdmin is withCluster for the commands of package admin.
func withAdmin(command *cobra.Command, run func(context.Context, *admin.Cluster) error) *cobra.Command {
	command.Args = cobra.NoArgs
	return withCluster(command, func(config *rest.Config, kinds []genericregistry.Kind, _ []string) error {
		cluster, err := admin.Connect(config, kinds, command.OutOrStdout())
		if err != nil {
			return err
		}
		return run(command.Context(), cluster)
	})
}

// checkCommand previews the installation: an APIService hides the CRDs in its version, and to adopt a CRD is to migrate its objects.
func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Show what mlplane would register, hide or adopt in a cluster, and whether it responds there",
	}
	namespace := command.Flags().String("namespace", host.DefaultNamespace, "Namespace of the installation.")
	var selection apiservice.Selection
	selection.AddFlags(command.Flags())
	return withAdmin(command, func(ctx context.Context, cluster *admin.Cluster) error {
		if err := selection.Validate(); err != nil {
			return err
		}
		return cluster.Check(ctx, *namespace, selection)
	})
}

func uninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall (--export FILE | --no-export)",
		Short: "Remove mlplane from a cluster's API, and leave pods and endpoints running",
	}
	namespace := command.Flags().String("namespace", host.DefaultNamespace, "Namespace of the installation.")
	file := command.Flags().String("export", "", "New file for the manifests of all objects, with generated AWS names written into the spec.")
	version := command.Flags().String("mpijob-version", "v2beta1", "Version of the exported MPIJobs: v2beta1 for mpi-operator, or v1 for training-operator.")
	command.Flags().Bool("no-export", false, "Uninstall without an export, as when the server is permanently down.")
	command.MarkFlagsOneRequired("export", "no-export")
	command.MarkFlagsMutuallyExclusive("export", "no-export")
	return withAdmin(command, func(ctx context.Context, cluster *admin.Cluster) error {
		if *version != "v2beta1" && *version != "v1" {
			return fmt.Errorf("--mpijob-version must be v2beta1 or v1, not %q", *version)
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return cluster.Uninstall(ctx, *namespace, admin.Export{File: *file, ForTrainingOperator: *version == "v1"})
	})
}

func releaseSageMakerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "release-sagemaker --export FILE",
		Short: "Export and delete the old SageMaker operator's other objects, without changing anything in AWS",
	}
	file := command.Flags().String("export", "", "New file for the objects, with their status.")
	cobra.CheckErr(command.MarkFlagRequired("export"))
	return withAdmin(command, func(ctx context.Context, cluster *admin.Cluster) error { return cluster.ReleaseSageMaker(ctx, *file) })
}
