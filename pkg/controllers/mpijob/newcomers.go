package mpijob

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// newcomers recognizes a job that no controller has acted on. It can have no child that the cache has missed,
// so its start is spared a search through the namespace's pods.
type newcomers struct {
	// since is when this controller took over.
	since time.Time
	// begun holds the names of the jobs that have been acted on, until their status says so.
	begun sync.Map
}

// arrive is true at most once for a job.
func (n *newcomers) arrive(job *v2beta1.MPIJob) bool {
	name := types.NamespacedName{Namespace: job.Namespace, Name: job.Name}
	if job.Status.ObservedGeneration != 0 {
		n.forget(name)
		return false
	}
	_, begun := n.begun.LoadOrStore(name, nil)
	return !begun && job.CreationTimestamp.After(n.since)
}

func (n *newcomers) forget(name types.NamespacedName) { n.begun.Delete(name) }
