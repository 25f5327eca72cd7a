package v1

const (
	// Finalizer keeps a deleted KfDef until its objects are removed.
	Finalizer = "kfdef-finalizer.kfdef.apps.kubeflow.org"

	// StackApplication is the application name from which RenderModeStack is inferred.
	StackApplication = "kubeflow-apps"

	// RefetchAnnotation on a KfDef fetches its repos again, and accepts changed Secrets, whenever its value changes.
	RefetchAnnotation = "mlplane.io/refetch"
	// ConfirmPruneAnnotation on a KfDef confirms a prune of most of an application. The Ready condition gives the value to set.
	ConfirmPruneAnnotation = "mlplane.io/confirm-prune"
	// TakeOverAnnotation on a write of a KfDef makes the controller impersonate the writer. The server does not store it.
	TakeOverAnnotation = "mlplane.io/take-over"
	// ExportedStatusAnnotation on a KfDef is the server's copy of status.actingIdentity, renderMode and secrets.
	// It lets them survive an export that drops the status.
	ExportedStatusAnnotation = "mlplane.io/exported-status"
	// KeepAnnotation on an installed object exempts it from pruning and deletion when "true".
	// When "false", the object is deleted even if data or an endpoint is deleted with it.
	KeepAnnotation = "mlplane.io/keep"
	// RecreateAnnotation on a rendered object, "true" or "false", overrides spec.recreate.
	RecreateAnnotation = "mlplane.io/recreate"
)

// Condition types of a KfDef, besides those that every kind reports.
const (
	// ConditionApplied is True when the cluster holds every rendered object, healthy or not.
	ConditionApplied = "Applied"
	// ConditionAvailable is True when every application is applied and healthy.
	ConditionAvailable = "Available"
	// ConditionDegraded is True when something has failed. It is False while work is only in progress.
	ConditionDegraded = "Degraded"
	// ConditionPluginsProvisioned is present, and False, when the spec has plugins.
	ConditionPluginsProvisioned = "PluginsProvisioned"
)
