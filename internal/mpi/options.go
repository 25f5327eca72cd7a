// Package mpi decides what an MPIJob's children and status should be. It makes no API calls.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	mpivalidation "github.com/mlplane/mlplane/pkg/apis/kubeflow/validation"
)

// Options are the administrator's settings for all jobs.
type Options struct {
	// Image is mlplane's own image. Under launchMode Exec, launchers copy their pods/exec client from it.
	Image string
	// ImagePullSecrets name the Secrets, in each job's namespace, with which Image is pulled.
	ImagePullSecrets []string
	// ClusterDomain, if set, is the DNS suffix of the host names.
	ClusterDomain string
	// GangScheduler, if set, names the scheduler of all pods.
	GangScheduler string
	// LauncherTimeout bounds how long ready workers wait for a launcher that cannot start. Zero disables it.
	LauncherTimeout time.Duration
	// NodeTimeout is how long a job with a failure policy waits for a node that is not ready.
	NodeTimeout time.Duration
	// RestartBackoff is the delay before the first restart. It doubles with each consecutive one.
	RestartBackoff time.Duration
	// RunPolicyDefaults holds the values for the fields that a new job does not set.
	RunPolicyDefaults v2beta1.RunPolicy

	defaultsFile string
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Image, "image", "",
		"The container image of this server. MPIJobs under exec launch copy their exec client from it.")
	flags.StringSliceVar(&o.ImagePullSecrets, "image-pull-secrets", nil,
		"Names of the Secrets, in each MPIJob's own namespace, with which exec launchers pull --image.")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", "",
		"The host cluster's DNS domain, for the host names of MPIJobs. Needed only if it is not cluster.local.")
	flags.StringVar(&o.GangScheduler, "gang-scheduling", "",
		`The scheduler that places each MPIJob's pods together: "volcano", or the name of a scheduler-plugins scheduler.`)
	flags.DurationVar(&o.LauncherTimeout, "mpijob-launcher-timeout", 15*time.Minute,
		"How long an MPIJob's ready workers wait for a launcher that cannot start, before the job fails and frees them. 0 disables the timeout.")
	flags.DurationVar(&o.NodeTimeout, "mpijob-node-timeout", time.Minute,
		"How long a node may be NotReady before an MPIJob with a failure policy replaces its pods there. A toleration in the pod template overrides it.")
	flags.DurationVar(&o.RestartBackoff, "mpijob-restart-backoff", 5*time.Second,
		"The delay before an MPIJob's first restart. It doubles with each consecutive restart, up to 5m.")
	flags.StringVar(&o.defaultsFile, "mpijob-defaults", "",
		"A YAML file with a runPolicy, whose fields are the defaults for new MPIJobs.")
}

// Complete checks the flags and loads the defaults file.
func (o *Options) Complete() error {
	for flag, value := range map[string]string{"cluster-domain": o.ClusterDomain, "gang-scheduling": o.GangScheduler} {
		if problems := validation.IsDNS1123Subdomain(value); value != "" && len(problems) > 0 {
			return fmt.Errorf("--%s %q: %s", flag, value, strings.Join(problems, "; "))
		}
	}
	for _, name := range o.ImagePullSecrets {
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
			return fmt.Errorf("--image-pull-secrets %q: %s", name, strings.Join(problems, "; "))
		}
	}
	for flag, value := range map[string]time.Duration{"launcher-timeout": o.LauncherTimeout, "node-timeout": o.NodeTimeout, "restart-backoff": o.RestartBackoff} {
		if value < 0 {
			return fmt.Errorf("--mpijob-%s %s: must not be negative", flag, value)
		}
	}
	if o.RestartBackoff > maxBackoff {
		return fmt.Errorf("--mpijob-restart-backoff %s: must be at most %s", o.RestartBackoff, maxBackoff)
	}
	if o.defaultsFile == "" {
		return nil
	}
	if err := o.loadDefaults(); err != nil {
		return fmt.Errorf("--mpijob-defaults %s: %w", o.defaultsFile, err)
	}
	return nil
}

func (o *Options) loadDefaults() error {
	text, err := os.ReadFile(o.defaultsFile)
	if err != nil {
		return err
	}
	var file struct {
		RunPolicy v2beta1.RunPolicy `json:"runPolicy"`
	}
	if err := yaml.UnmarshalStrict(text, &file); err != nil {
		return err
	}
	if file.RunPolicy.Suspend != nil || file.RunPolicy.ManagedBy != nil {
		return errors.New("runPolicy.suspend and runPolicy.managedBy cannot have defaults")
	}
	o.RunPolicyDefaults = file.RunPolicy
	return mpivalidation.ValidateRunPolicy(field.NewPath("runPolicy"), &file.RunPolicy).ToAggregate()
}
