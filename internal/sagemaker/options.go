// Package sagemaker builds the AWS clients. It applies the server's flags for credentials, endpoints and rate limits, and classifies errors.
package sagemaker

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Options are the server's flags for AWS.
type Options struct {
	AllowEndpoints []string
	RoleMapFile    string
	ClusterID      string
	PollInterval   time.Duration
	CallTimeout    time.Duration
	QPS            float64
}

// AddFlags binds the options to flags, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.AllowEndpoints, "sagemaker-allow-endpoints", nil,
		"Hosts that spec.sageMakerEndpoint may name besides SageMaker's own, each as host, host:port or URL. They receive signed requests.")
	flags.StringVar(&o.RoleMapFile, "sagemaker-role-map", "",
		"File that gives each namespace an IAM role to assume and the execution roles that it may use. Without it, every namespace uses the server's own credentials.")
	flags.StringVar(&o.ClusterID, "sagemaker-cluster-id", "",
		"Identifies this cluster in the tags of endpoints and tuning jobs, so that they are found after the server's etcd data is lost. Defaults to the UID of the kube-system namespace.")
	flags.DurationVar(&o.PollInterval, "sagemaker-poll-interval", 20*time.Second, "How often to poll SageMaker for changes.")
	flags.DurationVar(&o.CallTimeout, "sagemaker-call-timeout", 15*time.Second, "Deadline of each call to AWS.")
	flags.Float64Var(&o.QPS, "sagemaker-qps", 2, "Calls per second for each action, account and region. Reads of a single resource get twice as many.")
}

func (o *Options) validate() error {
	if o.PollInterval <= 0 || o.CallTimeout <= 0 || o.QPS <= 0 {
		return errors.New("--sagemaker-poll-interval, --sagemaker-call-timeout and --sagemaker-qps must be above 0")
	}
	if problems := validation.IsValidLabelValue(o.ClusterID); len(problems) > 0 {
		return fmt.Errorf("--sagemaker-cluster-id: %s", problems[0])
	}
	for _, entry := range o.AllowEndpoints {
		if _, err := parseAllowed(entry); err != nil {
			return err
		}
	}
	return nil
}
