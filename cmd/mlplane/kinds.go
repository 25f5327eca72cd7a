package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/render"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/mpi/execclient"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/pkg/controllers"
	kfdefcontroller "github.com/mlplane/mlplane/pkg/controllers/kfdef"
	mpijobcontroller "github.com/mlplane/mlplane/pkg/controllers/mpijob"
	"github.com/mlplane/mlplane/pkg/controllers/orphans"
	sagemakercontroller "github.com/mlplane/mlplane/pkg/controllers/sagemaker"
	hostingregistry "github.com/mlplane/mlplane/pkg/registry/hostingdeployment"
	kfdefregistry "github.com/mlplane/mlplane/pkg/registry/kfdef"
	mpijobregistry "github.com/mlplane/mlplane/pkg/registry/mpijob"
	tuningregistry "github.com/mlplane/mlplane/pkg/registry/tuningjob"
)

// kindOptions holds the settings that a kind's registry and controller share.
type kindOptions struct {
	mpi       mpi.Options
	sageMaker sagemaker.Connector
	kfdef     kfdef.Options
}

func (o *kindOptions) addFlags(flags *pflag.FlagSet) {
	o.mpi.AddFlags(flags)
	o.sageMaker.AddFlags(flags)
	o.kfdef.AddFlags(flags)
}

// complete checks the flags and loads the files that they name.
func (o *kindOptions) complete() error {
	return errors.Join(o.mpi.Complete(), o.sageMaker.Complete(), o.kfdef.Complete())
}

func (o *kindOptions) kinds(env genericregistry.Environment) ([]genericregistry.Kind, error) {
	mpiJobs, err := mpijobregistry.New(env, o.mpi)
	if err != nil {
		return nil, err
	}
	return []genericregistry.Kind{
		mpiJobs,
		tuningregistry.New(env, &o.sageMaker),
		hostingregistry.New(env, &o.sageMaker),
		kfdefregistry.New(env, &o.kfdef),
	}, nil
}

// controllers returns every controller under its name in --controllers.
// FindOrphans runs after a restore, and lists the external resources that no stored object accounts for.
func (o *kindOptions) controllers() map[string]controllers.Controller {
	return map[string]controllers.Controller{
		"mpijob": {Kind: kinds.MPIJob.Untyped(), Setup: mpijobcontroller.Setup(o.mpi)},
		"tuningjob": {
			Kind: kinds.TuningJob.Untyped(), Setup: sagemakercontroller.SetupTuningJob(&o.sageMaker),
			FindOrphans: orphans.InSageMaker(&o.sageMaker, orphans.TuningJobs),
		},
		"hostingdeployment": {
			Kind: kinds.HostingDeployment.Untyped(), Setup: sagemakercontroller.SetupHostingDeployment(&o.sageMaker),
			FindOrphans: orphans.InSageMaker(&o.sageMaker, orphans.Endpoints),
		},
		"kfdef": {Kind: kinds.KfDef.Untyped(), Setup: kfdefcontroller.Setup(&o.kfdef), FindOrphans: orphans.OfKfDefs},
	}
}

// helperCommands are hidden commands that the controllers run as child processes or in pods.
func helperCommands() []*cobra.Command {
	return []*cobra.Command{execclient.Command(), render.Command()}
}
