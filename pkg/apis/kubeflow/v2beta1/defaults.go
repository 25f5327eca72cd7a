package v2beta1

// SetDefaults fills in the defaults that are the same in every version. It runs again after each admission
// webhook, in the webhook's version, so the server sets the others itself.
//
// It is not generated, since a generated defaulter also fills in pod templates, and clients
// compare the templates that they sent with those that they read.
func SetDefaults(spec *MPIJobSpec) {
	if spec.SlotsPerWorker == nil {
		spec.SlotsPerWorker = new(int32(1))
	}
	if spec.LauncherCreationPolicy == "" {
		spec.LauncherCreationPolicy = LauncherCreationPolicyAtStartup
	}
	if spec.RunPolicy.Suspend == nil {
		spec.RunPolicy.Suspend = new(false)
	}
	for _, role := range []*ReplicaSpec{spec.MPIReplicaSpecs.Launcher, spec.MPIReplicaSpecs.Worker} {
		if role != nil && role.Replicas == nil {
			role.Replicas = new(int32(1))
		}
	}
}
