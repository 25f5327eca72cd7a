package v1

// SetDefaults_CommonSpec fills in the deletion policy. SageMaker's own defaults are left to SageMaker.
func SetDefaults_CommonSpec(spec *CommonSpec) {
	if spec.DeletionPolicy == "" {
		spec.DeletionPolicy = DeletionPolicyDelete
	}
}
