// Package mpi decides what an MPIJob's children and status should be. It performs no I/O.
package mpi

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Options are the administrator's settings for all jobs.
type Options struct {
	// Image is mlplane's own, from which exec launch gets its client.
	Image string
	// ClusterDomain, if set, completes the host names.
	ClusterDomain string
	// GangScheduler, if set, names the scheduler of all pods.
	GangScheduler string
	// LauncherTimeout bounds how long ready workers wait for a launcher that cannot start. Zero is no bound.
	LauncherTimeout time.Duration
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Image, "image", "",
		"The container image of this server. MPIJobs under exec launch copy their exec client from it.")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", "",
		"The host cluster's DNS domain, for the host names of MPIJobs. Needed only if it is not cluster.local.")
	flags.StringVar(&o.GangScheduler, "gang-scheduling", "",
		`The scheduler that places each MPIJob's pods together: "volcano", or the name of a scheduler-plugins scheduler.`)
	flags.DurationVar(&o.LauncherTimeout, "mpijob-launcher-timeout", 15*time.Minute,
		"How long an MPIJob's ready workers wait for a launcher that cannot start, before the job fails and frees them. 0 waits for ever.")
}

// Validate checks the flags.
func (o *Options) Validate() error {
	for flag, value := range map[string]string{"cluster-domain": o.ClusterDomain, "gang-scheduling": o.GangScheduler} {
		if problems := validation.IsDNS1123Subdomain(value); value != "" && len(problems) > 0 {
			return fmt.Errorf("--%s %q: %s", flag, value, strings.Join(problems, "; "))
		}
	}
	if o.LauncherTimeout < 0 {
		return fmt.Errorf("--mpijob-launcher-timeout %s: must not be negative", o.LauncherTimeout)
	}
	return nil
}
