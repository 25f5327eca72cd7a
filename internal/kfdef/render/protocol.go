// Package render builds the applications of a KfDef with kustomize, in memory, in a child process.
package render

import (
	"encoding/json"
	"time"

	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Request is all that a render depends on.
type Request struct {
	// Name, Namespace and UID are the KfDef's, and Project is that of its GCP plugin.
	Name, Namespace, UID, Project string
	// Stack is spec.renderMode Stack: every path is built as by `kustomize build`, without overlays or parameters.
	Stack        bool
	Applications []Application
	// Repos are keyed by name.
	Repos map[string]Source
	// The Renderer sets the limits.
	TimeLimit   time.Duration
	MemoryLimit int64
}

// Application merges the entries of spec.applications that share a name.
type Application struct {
	Name string
	// Dirs has the application's directory, then any whose files replace its own.
	Dirs     []kfdefv1.RepoRef
	Overlays []string
	// Parameters have their secrets resolved.
	Parameters []kfdefv1.Parameter
	Patches    []kfdefv1.Patch
	Images     []kfdefv1.Image
	// Remotes has the remote bases and files that have been fetched, by URI.
	Remotes map[string]Source
}

// Source is a fetched copy, and its path in the cache.
type Source struct {
	fetch.Copy
	Path, Subdir string
}

// Remote is a git repository or a file that a kustomization names by its address.
type Remote struct {
	URI  string
	File bool
}

// Result is the outcome for one application: objects, an error, or remotes to fetch before trying again.
type Result struct {
	Objects  []json.RawMessage
	Warnings []string
	Error    string
	// Transient marks an error that a retry may not repeat, and TimedOut one that is expensive to retry.
	Transient, TimedOut bool
	Needs               []Remote
}
