package v1

const (
	// Finalizer holds a KfDef until what it installed is removed.
	Finalizer = "kfdef-finalizer.kfdef.apps.kubeflow.org"

	// StackApplication is the application name that makes every path of a KfDef build as it is,
	// without overlays, parameters or an imposed namespace.
	StackApplication = "kubeflow-apps"

	// RefetchAnnotation on a KfDef fetches its repos again whenever its value changes.
	RefetchAnnotation = "mlplane.io/refetch"
	// KeepAnnotation on an installed object spares it from pruning and deletion when "true".
	// When "false", a CRD, Namespace or volume is deleted even though it holds data.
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
	// ConditionDegraded is True when something has failed, as opposed to being under way.
	ConditionDegraded = "Degraded"
	// ConditionPluginsProvisioned is present, and False, when the spec has plugins.
	ConditionPluginsProvisioned = "PluginsProvisioned"
)
