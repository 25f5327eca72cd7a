package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mlplane/mlplane/internal/controller"
	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/render"
	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/mpi/execclient"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/store"
	hostingcontroller "github.com/mlplane/mlplane/pkg/controllers/hostingdeployment"
	kfdefcontroller "github.com/mlplane/mlplane/pkg/controllers/kfdef"
	mpijobcontroller "github.com/mlplane/mlplane/pkg/controllers/mpijob"
	tuningcontroller "github.com/mlplane/mlplane/pkg/controllers/tuningjob"
	hostingregistry "github.com/mlplane/mlplane/pkg/registry/hostingdeployment"
	kfdefregistry "github.com/mlplane/mlplane/pkg/registry/kfdef"
	mpijobregistry "github.com/mlplane/mlplane/pkg/registry/mpijob"
	tuningregistry "github.com/mlplane/mlplane/pkg/registry/tuningjob"
)

// kindOptions holds the settings that a kind's registry and controller share.
type kindOptions struct {
	// MPIJob
	mpi mpi.Options

	// SageMaker
	sageMaker sagemaker.Connector

	// KfDef
	kfdef kfdef.Options
}

func (o *kindOptions) addFlags(flags *pflag.FlagSet) {
	// MPIJob
	o.mpi.AddFlags(flags)

	// SageMaker
	o.sageMaker.AddFlags(flags)

	// KfDef
	o.kfdef.AddFlags(flags)
}

// complete checks the flags and loads the files that they name.
func (o *kindOptions) complete() error {
	// MPIJob
	if err := o.mpi.Validate(); err != nil {
		return err
	}

	// SageMaker
	if err := o.sageMaker.Complete(); err != nil {
		return err
	}

	// KfDef
	if err := o.kfdef.Complete(); err != nil {
		return err
	}

	return nil
}

func (o *kindOptions) kinds(env store.Environment) ([]store.Kind, error) {
	var kinds []store.Kind
	// MPIJob
	mpiJobs, err := mpijobregistry.New(env, o.mpi)
	if err != nil {
		return nil, err
	}
	kinds = append(kinds, mpiJobs)

	// SageMaker
	kinds = append(kinds, tuningregistry.New(env, &o.sageMaker), hostingregistry.New(env, &o.sageMaker))

	// KfDef
	kinds = append(kinds, kfdefregistry.New(env, &o.kfdef))

	return kinds, nil
}

// controllers returns every controller under its name in --controllers.
func (o *kindOptions) controllers() map[string]controller.Setup {
	return map[string]controller.Setup{
		// MPIJob
		"mpijob": mpijobcontroller.Setup(o.mpi),

		// SageMaker
		"tuningjob":         tuningcontroller.Setup(&o.sageMaker),
		"hostingdeployment": hostingcontroller.Setup(&o.sageMaker),

		// KfDef
		"kfdef": kfdefcontroller.Setup(&o.kfdef),
	}
}

// helperCommands are run by the controllers, not by people.
func helperCommands() []*cobra.Command {
	return []*cobra.Command{
		// MPIJob
		execclient.Command(),

		// KfDef
		render.Command(),
	}
}
