// Package lifecycle holds the logic that both SageMaker kinds share: account checks, ownership and tags.
// The controllers and the plan subresource both run it.
package lifecycle

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// InitialStatus is shown until SageMaker reports a status.
const InitialStatus = "SynchronizingK8sJobWithSageMaker"

// Kind holds what differs between the two kinds. Its functions change the object's status in place.
type Kind[T client.Object] struct {
	// Name is the controller's name.
	Name    string
	New     func() T
	NewList func() client.ObjectList
	// Common returns the fields that both kinds have: the common spec, the common status, and SageMaker's status string.
	Common func(T) (*v1.CommonSpec, *v1.CommonStatus, *string)
	// ErrorStatus replaces InitialStatus while calls fail.
	ErrorStatus string

	// TagWithStoreID adds Dependencies.StoreID to the tag mlplane.io/cluster. A kind whose resources outlive their objects needs that
	// to tell an object that was deleted from one that was lost with its etcd data.
	TagWithStoreID bool

	// NeedsCleanup reports whether something may be left to stop or delete in SageMaker.
	NeedsCleanup func(T) bool
	// TerminalState, if set, returns the state of an object that needs no further call to AWS, and otherwise nil.
	TerminalState func(T) *readiness.State
	// Sync takes the next step towards the spec, and Remove towards deletion. Neither waits.
	Sync, Remove func(context.Context, *Reconciliation, T) (Outcome, error)
	// List lets the poller detect changes.
	List Lister
}

// Dependencies are what a reconcile needs besides its object.
type Dependencies struct {
	Connector *sagemaker.Connector
	// APIReader reads this server's own kinds. It must not be cached, because a reconcile relies on what the previous one recorded.
	APIReader client.Reader
	// StoreID identifies the server's etcd data, and changes if that is lost. It is needed only by a kind with TagWithStoreID.
	StoreID string
	// StoreRecovered is true if the etcd data was ever restored or replaced.
	// It may then lack objects whose resources still exist.
	StoreRecovered bool
	// Host reads the Secrets and Namespaces of the cluster that the server is aggregated into. It is nil if there is none.
	Host  client.Reader
	Clock clock.PassiveClock
}

// Begin prepares a reconcile of an object. saveStatus stores the object's status.
func (k Kind[T]) Begin(deps Dependencies, obj T, saveStatus func(context.Context) error) *Reconciliation {
	spec, status, _ := k.Common(obj)
	exists := func(ctx context.Context, owner sagemaker.Owner) (bool, error) {
		return k.exists(ctx, deps.APIReader, owner)
	}
	return &Reconciliation{
		Dependencies: deps, SaveStatus: saveStatus, object: obj, spec: spec, status: status, exists: exists,
		DriftCheckDue: status.ObservedGeneration != obj.GetGeneration(),
	}
}

// Run performs all of a reconcile's work in AWS.
func (k Kind[T]) Run(ctx context.Context, r *Reconciliation, obj T) (Outcome, error) {
	var final *readiness.State
	if obj.GetDeletionTimestamp() == nil {
		var err error
		if r.clusterTag, err = r.Connector.Cluster(ctx, r.Host); err != nil {
			return Outcome{}, err
		}
		if k.TagWithStoreID && r.clusterTag != "" {
			r.clusterTag += "/" + r.StoreID
		}
		if k.TerminalState != nil {
			final = k.TerminalState(obj)
		}
	}
	if final != nil && r.ClusterTagCurrent() {
		return Outcome{State: *final, Done: true}, nil
	}
	outcome, err := k.run(ctx, r, obj)
	r.warnOfDeniedLookup(ctx)
	if failure, ok := errors.AsType[*sagemaker.Error](err); ok {
		// Only the cluster tag was missing, and a failure to add it does not change a terminal state.
		if final != nil {
			return Outcome{State: *final, Done: r.RetryLater(err) != nil}, nil
		}
		return outcome, &sagemaker.Error{Reason: failure.Reason, Message: r.Secrets.Redact(failure.Message)}
	}
	return outcome, err
}

func (k Kind[T]) run(ctx context.Context, r *Reconciliation, obj T) (outcome Outcome, err error) {
	if r.AWS, err = r.Connector.Connect(ctx, obj.GetNamespace(), r.spec); err != nil {
		return outcome, err
	}
	if r.grant, err = r.Connector.GrantFor(obj.GetNamespace()); err != nil {
		return outcome, err
	}
	if err := r.sameAccount(); err != nil {
		return outcome, err
	}
	if obj.GetDeletionTimestamp() != nil {
		return k.Remove(ctx, r, obj)
	}
	return k.Sync(ctx, r, obj)
}

func (k Kind[T]) exists(ctx context.Context, reader client.Reader, owner sagemaker.Owner) (bool, error) {
	list, found := k.NewList(), false
	if err := reader.List(ctx, list, client.InNamespace(owner.Namespace)); err != nil {
		return false, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		found = found || item.(client.Object).GetUID() == owner.UID
		return nil
	})
	return found, err
}

// Page is one response to a List call.
type Page struct {
	// Fingerprints summarize the listed fields of each resource, by name.
	Fingerprints map[string]string
	Next         *string
}

// Lister lists the resources that were created after a time.
type Lister func(ctx context.Context, session *sagemaker.Session, createdAfter time.Time, token *string) (Page, error)
