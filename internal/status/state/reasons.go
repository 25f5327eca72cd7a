package state

import "slices"

// Reasons of the Ready condition that a controller writes and the plugin reads.
const (
	ReasonRolloutFailed  = "RolloutFailed"
	ReasonEndpointFailed = "EndpointFailed"
	ReasonNoCluster      = "NoCluster"
	ReasonNoIdentity     = "NoIdentity"
)

// NeedsRedeploy reports whether a HostingDeployment with this Ready reason recovers only after a change to spec.redeploy.
// OutOfService and UpdateRollbackFailed are SageMaker endpoint statuses.
func NeedsRedeploy(reason string) bool {
	return slices.Contains([]string{ReasonRolloutFailed, ReasonEndpointFailed, "OutOfService", "UpdateRollbackFailed"}, reason)
}

// CannotFetch reports whether the controller ignores the refetch annotation of a KfDef with this Ready reason.
// That annotation asks the controller to download the KfDef's sources again.
func CannotFetch(reason string) bool { return reason == ReasonNoCluster || reason == ReasonNoIdentity }
