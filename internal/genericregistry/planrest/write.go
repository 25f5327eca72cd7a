package planrest

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"
	restclient "k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Write is a create or update that has passed a dry run.
type Write[T client.Object] struct {
	Caller restclient.ImpersonationConfig
	// Object is as it would be stored, with its status.
	Object T
	// Stored is the object as it is now, or nil.
	Stored T
	// Store reads objects of the kind with the server's permissions, to check whether another object owns a resource.
	Store client.Reader
}

// dryRun sends the write to this server as a dry run, impersonating the caller. It thus passes the same authorization,
// defaulting, admission and validation as a real write. If manifest is nil, the stored object is used.
func (s *storage[T, P]) dryRun(ctx context.Context, caller user.Info, name string, manifest client.Object) (write Write[T], err error) {
	write.Caller = restclient.ImpersonationConfig{UserName: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: caller.GetExtra()}
	if write.Store, err = s.connect(restclient.ImpersonationConfig{}); err != nil {
		return write, err
	}
	writer, err := s.connect(write.Caller)
	if err != nil {
		return write, err
	}
	writer = client.NewDryRunClient(writer)
	key := client.ObjectKey{Namespace: request.NamespaceValue(ctx), Name: name}
	// The controller may write the status in between.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored := s.NewObject()
		switch err := write.Store.Get(ctx, key, stored); {
		case apierrors.IsNotFound(err) && manifest != nil:
			write.Object = s.copyAtVersion(manifest, "")
			return writer.Create(ctx, write.Object)
		case err != nil:
			return err
		case manifest == nil:
			write.Object = s.copyAtVersion(stored, stored.GetResourceVersion())
		default:
			write.Object = s.copyAtVersion(manifest, stored.GetResourceVersion())
		}
		write.Stored = stored
		return writer.Update(ctx, write.Object)
	})
	if err == nil && write.Object.GetDeletionTimestamp() != nil {
		err = apierrors.NewConflict(s.Names.Resource(), name, errors.New("it is being deleted, so its spec has no plan"))
	}
	return write, err
}

func (*storage[T, P]) copyAtVersion(object client.Object, resourceVersion string) T {
	version := object.DeepCopyObject().(T)
	version.SetResourceVersion(resourceVersion)
	version.SetManagedFields(nil)
	return version
}

func (s *storage[T, P]) connect(as restclient.ImpersonationConfig) (client.Client, error) {
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	if err := s.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mapper.Add(s.Names.Preferred(), meta.RESTScopeNamespace)
	config := s.loopback()
	config.Impersonate, config.WarningHandlerWithContext = as, forwardWarnings{}
	return client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
}

// forwardWarnings adds the dry run's warnings to the caller's response.
type forwardWarnings struct{}

func (forwardWarnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	warning.AddWarning(ctx, "", text)
}
