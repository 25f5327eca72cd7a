package apiservice

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Target is the address at which kube-apiserver reaches this server.
type Target struct {
	// ExternalName is the host name of a server outside the cluster. Inside, the installed Service is used.
	ExternalName string
	Port         int32
}

func (r *Registrar) ensureService(ctx context.Context) error {
	if r.Target.ExternalName == "" {
		return nil
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: ServiceName}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Host, service, func() error {
		if service.UID != "" && service.Spec.Type != corev1.ServiceTypeExternalName {
			return fmt.Errorf("it points to a server inside the cluster; remove that one, or use another --namespace")
		}
		metav1.SetMetaDataLabel(&service.ObjectMeta, managedByLabel, managedBy)
		service.Spec.Type, service.Spec.ExternalName = corev1.ServiceTypeExternalName, r.Target.ExternalName
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing Service %s/%s: %w", r.Namespace, ServiceName, err)
	}
	return nil
}

// DeleteExternalNameService deletes the Service of a server outside the cluster, which would be in the way of an installation inside it.
func DeleteExternalNameService(ctx context.Context, host client.Client, namespace string) error {
	service := &corev1.Service{}
	err := host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ServiceName}, service)
	if err == nil && service.Spec.Type == corev1.ServiceTypeExternalName && service.Labels[managedByLabel] == managedBy {
		err = host.Delete(ctx, service, client.Preconditions{UID: &service.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Service %s/%s: %w", namespace, ServiceName, err)
	}
	return nil
}

// apply creates, updates or deletes an APIService. Its writes fail if the APIService has changed since it was read.
func (r *Registrar) apply(ctx context.Context, group Group, decision Decision, storeID string) error {
	current := group.Services[decision.Version]
	switch {
	case decision.Register && current != nil && !IsOurs(current):
		// kube-apiserver made this APIService for a CRD that was just created or deleted. Another event follows.
		return nil
	case decision.Register:
		return r.claim(ctx, group, decision.Version, storeID)
	case IsOurs(current):
		return client.IgnoreNotFound(r.Host.Delete(ctx, current, client.Preconditions{UID: &current.UID}))
	}
	return nil
}

// claim points a version's APIService at this server, regardless of who manages it now.
func (r *Registrar) claim(ctx context.Context, group Group, version, storeID string) error {
	current := group.Services[version]
	service := &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: serviceName(schema.GroupVersion{Group: group.Name, Version: version})}}
	if current != nil {
		service = current.DeepCopy()
	}
	metav1.SetMetaDataLabel(&service.ObjectMeta, managedByLabel, managedBy)
	// kube-apiserver reverts the spec of an APIService with this label.
	delete(service.Labels, "kube-aggregator.kubernetes.io/automanaged")
	// This annotation says why the store was not served, which no longer applies.
	delete(service.Annotations, fencedAnnotation)
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, storeAnnotation, storeID)
	if err := r.setOwner(ctx, service); err != nil {
		return err
	}
	service.Spec = apiregistrationv1.APIServiceSpec{
		Group: group.Name, Version: version,
		GroupPriorityMinimum: genericregistry.GroupPriority, VersionPriority: int32(group.VersionPriority(version)),
		Service:  &apiregistrationv1.ServiceReference{Namespace: r.Namespace, Name: ServiceName, Port: &r.Target.Port},
		CABundle: r.Certificates.CurrentCABundleContent(),
	}
	switch {
	case current == nil:
		return r.Host.Create(ctx, service)
	case equality.Semantic.DeepEqual(service, current):
		return nil
	}
	return r.Host.Update(ctx, service)
}
