package hosting

import (
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// migrateStatus converts a status with status.aws.version 0, so that an upgrade neither starts a rollout nor repeats a failed one.
func (r *syncer) migrateStatus() {
	if r.status.AWS == nil || r.status.AWS.Version >= lifecycle.RecordVersion {
		return
	}
	r.status.AWS.Version = lifecycle.RecordVersion

	// Version 0 gave an absent enableCapture the digest of false.
	if config := *r.desired.config; config.DataCaptureConfig != nil && config.DataCaptureConfig.EnableCapture == nil {
		config.DataCaptureConfig = withCapture(*config.DataCaptureConfig, false)
		// fleetDigest hashes the parts of a config that can change only by replacing the instances.
		old := fleetDigest(config, r.spec.Redeploy)
		for i, entry := range r.status.Inventory {
			if entry.Digest == old {
				r.status.Inventory[i].Digest = r.desired.fleetDigest
			}
		}
	}

	// Version 0 recorded in-place changes of weights and counts (RolloutScale) in status.rollout. They are now in status.scaling.
	rollout := r.status.Rollout
	switch {
	case rollout == nil:
	case rollout.Operation == v1.RolloutScale:
		r.status.Rollout = nil
		if steps := r.stepsTo(rollout.Capacities); len(steps) > 0 && r.live != nil {
			rollout.SpecDigest, rollout.Settings = steps[0].digest(), r.settings()
			r.status.Scaling = []v1.Rollout{*rollout}
		}
	case r.config(rollout.EndpointConfigName) != nil && r.config(rollout.EndpointConfigName).Digest == r.desired.fleetDigest:
		rollout.SpecDigest = r.desired.digestFor(rollout.Operation)
	}
}
