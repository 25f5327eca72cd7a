// Command mlplane serves MPIJob, HyperparameterTuningJob, HostingDeployment and KfDef, and reconciles them.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "mlplane",
		Short: "An API server and controllers for MPI jobs, SageMaker and KfDef",
	}
	root.AddCommand(serveCommand())
	root.AddCommand(helperCommands()...)
	os.Exit(cli.Run(root))
}
