package kinds

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Command is the name of a `kubectl mlplane` command that only some kinds support. Every kind supports status and validate.
type Command string

// The commands.
const (
	Logs    Command = "logs"
	History Command = "history"
	Plan    Command = "plan"
	Trials  Command = "trials"
	Suspend Command = "suspend"
	Resume  Command = "resume"
	Retry   Command = "retry"
	Stop    Command = "stop"
)

// Plugin describes what `kubectl mlplane` can do with a kind.
type Plugin struct {
	// Commands lists the supported commands.
	Commands []Command
	// LogFlags lists the flags of Logs that are specific to this kind.
	LogFlags []string
	// NewPlan returns an empty response of the plan subresource, which previews changes. It is required with Plan.
	NewPlan func() runtime.Object
	// ChildSelector is set if `kubectl mlplane status` shows child objects, such as pods. It selects those of the named object.
	ChildSelector func(name string) labels.Set
	// ChildResources lists the resources of those children. Only their metadata is read, except for pods.
	ChildResources []schema.GroupVersionResource
}

// Patch sets one field of an object.
type Patch struct {
	// Path is the field's path. It is nil if the object needs no change.
	Path  []string
	Value any
	// Create, if set, is a new object to create instead.
	Create Object
	// Result is printed after the object's name, as in "mpijob/demo suspended".
	Result  string
	Warning string
}

// PatchFunc decides what a command changes. Its error is printed after "cannot COMMAND KIND/NAME: ".
type PatchFunc[T any] func(*T) (Patch, error)

// unsupported returns a PatchFunc that always fails with err.
func unsupported[T any](err error) PatchFunc[T] {
	return func(*T) (Patch, error) { return Patch{}, err }
}

// suspendPatch sets the boolean field at path.
func suspendPatch(current, desired bool, path ...string) Patch {
	switch {
	case current && desired:
		return Patch{Result: "is already suspended"}
	case desired:
		return Patch{Path: path, Value: true, Result: "suspended"}
	case current:
		return Patch{Path: path, Value: false, Result: "resumed"}
	}
	return Patch{Result: "is not suspended"}
}

// timestampPatch sets a field to the current time, for fields where any new value triggers the controller.
func timestampPatch(result string, path ...string) Patch {
	return Patch{Path: path, Value: time.Now().UTC().Format(time.RFC3339Nano), Result: result}
}
