package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mlplane/mlplane/internal/controller"
	"github.com/mlplane/mlplane/internal/store"
)

// kindOptions holds the settings that a kind's registry and controller share.
type kindOptions struct {
	// MPIJob

	// SageMaker

	// KfDef
}

func (o *kindOptions) addFlags(flags *pflag.FlagSet) {
	// MPIJob

	// SageMaker

	// KfDef
}

// complete checks the flags and loads the files that they name.
func (o *kindOptions) complete() error {
	// MPIJob

	// SageMaker

	// KfDef

	return nil
}

func (o *kindOptions) kinds(env store.Environment) ([]store.Kind, error) {
	var kinds []store.Kind
	// MPIJob

	// SageMaker

	// KfDef

	return kinds, nil
}

// controllers returns every controller under its name in --controllers.
func (o *kindOptions) controllers() map[string]controller.Setup {
	return map[string]controller.Setup{
		// MPIJob

		// SageMaker

		// KfDef
	}
}

// helperCommands are run by the controllers, not by people.
func helperCommands() []*cobra.Command {
	return []*cobra.Command{
		// MPIJob

		// KfDef
	}
}
