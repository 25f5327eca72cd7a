// Package planrest serves the subresource "plan": the changes that a controller would make if a manifest were applied.
package planrest

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	restclient "k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/limiter"
)

// Subresource is the name under which plans are served.
const Subresource = "plan"

const (
	// timeLimit is below the 34 seconds that k8s.io/apiserver gives a POST, and the minute that kube-apiserver gives any request.
	timeLimit = 30 * time.Second
	// maxPlans leaves the KfDef controller one of the four processes that render manifests.
	maxPlans        = 3
	maxPlansPerUser = 2
)

// Kind describes the plans, of type P, for objects of type T.
type Kind[T, P client.Object] struct {
	Names       genericregistry.Names
	AddToScheme func(*runtime.Scheme) error
	NewObject   func() T
	NewPlan     func() P
	// Plan returns what the controller would do after a write that has passed a dry run as the caller.
	Plan func(context.Context, Write[T]) (P, error)
}

// New returns the subresource.
func New[T, P client.Object](env genericregistry.Environment, kind Kind[T, P]) rest.Storage {
	return &storage[T, P]{
		Kind: kind, loopback: env.Loopback,
		limiter: limiter.Limiter{What: "plans of this kind are in progress", All: maxPlans, PerUser: maxPlansPerUser},
	}
}

type storage[T, P client.Object] struct {
	Kind[T, P]
	loopback func() *restclient.Config
	limiter  limiter.Limiter
}

var _ interface {
	rest.Getter
	rest.NamedCreater
	rest.StorageMetadata
} = &storage[client.Object, client.Object]{}

// New returns the body of a POST.
func (s *storage[T, P]) New() runtime.Object { return s.NewObject() }

// Destroy has nothing to release.
func (*storage[T, P]) Destroy() {}

// ProducesMIMETypes adds no media types to the default ones.
func (*storage[T, P]) ProducesMIMETypes(string) []string { return nil }

// ProducesObject tells OpenAPI that the response is a plan.
func (s *storage[T, P]) ProducesObject(string) any { return s.NewPlan() }

// Get returns the plan for the stored object, as if it were written again.
func (s *storage[T, P]) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	return s.serve(ctx, name, nil)
}

// Create returns the plan for a manifest, as if it were created or replaced the stored object.
func (s *storage[T, P]) Create(ctx context.Context, name string, body runtime.Object, admit rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	manifest := body.(T)
	if manifest.GetName() != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("metadata.name is %q, but the URL names %q", manifest.GetName(), name))
	}
	if err := admit(ctx, manifest); err != nil {
		return nil, err
	}
	return s.serve(ctx, name, manifest)
}

func (s *storage[T, P]) serve(ctx context.Context, name string, manifest client.Object) (runtime.Object, error) {
	caller, ok := request.UserFrom(ctx)
	if !ok {
		return nil, apierrors.NewInternalError(errors.New("the request has no user"))
	}
	release, err := s.limiter.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var plan P
	write, err := s.dryRun(ctx, caller, name, manifest)
	if err == nil {
		plan, err = s.Plan(ctx, write)
	}
	if ctx.Err() != nil {
		// Retry-After is omitted, because clients would retry automatically.
		return nil, apierrors.NewTimeoutError(fmt.Sprintf("the plan took longer than the limit of %s", timeLimit), 0)
	}
	if err != nil {
		return nil, err
	}
	plan.SetNamespace(write.Object.GetNamespace())
	plan.SetName(name)
	plan.SetGeneration(write.Object.GetGeneration())
	return plan, nil
}
