package apiserver

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	webhookinitializer "k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

// policyResources maps each policy plugin to the resource that it watches.
// If the host cluster does not serve that resource, the plugin rejects every write.
var policyResources = map[string]string{
	mutatingpolicy.PluginName:   "mutatingadmissionpolicies",
	validatingpolicy.PluginName: "validatingadmissionpolicies",
}

// configureAdmission runs the host cluster's admission rules here, because kube-apiserver runs none for aggregated resources.
func (h *hostCluster) configureAdmission(config *genericserver.Config, inCluster bool) error {
	options := genericoptions.NewAdmissionOptions()
	resourcequota.Register(options.Plugins)
	options.RecommendedPluginOrder = append(options.RecommendedPluginOrder, resourcequota.PluginName)

	served, err := h.clientset.Discovery().ServerResourcesForGroupVersion(admissionregistrationv1.SchemeGroupVersion.String())
	if err != nil {
		return fmt.Errorf("discovering the admission API: %w", err)
	}
	for plugin, resource := range policyResources {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
			klog.InfoS("Disabled an admission plugin whose API the host cluster does not serve", "plugin", plugin, "groupVersion", served.GroupVersion)
			options.DisablePlugins = append(options.DisablePlugins, plugin)
		}
	}

	initializers := []admission.PluginInitializer{objectCountQuota{}}
	if !inCluster {
		initializers = append(initializers, webhookinitializer.NewPluginInitializer(nil, serviceLookup{h.clientset}))
	}
	if err := options.ApplyTo(config, withoutParamInformers{h.informers}, h.clientset, h.dynamic, feature.DefaultFeatureGate, config.EffectiveVersion, initializers...); err != nil {
		return err
	}
	// WithParentAdmission also validates a write to a subresource, such as scale, as an update of the main resource.
	config.AdmissionControl = admission.NewChainHandler(genericregistry.WithParentAdmission(config.AdmissionControl), ownerReferencesPermission{config.Authorization.Authorizer})
	return nil
}

// withoutParamInformers makes the policy plugins start their own informer for each paramKind, which ends with the policy.
// A shared informer never ends, and /readyz fails for as long as mlplane has no permission to list that kind.
type withoutParamInformers struct {
	informers.SharedInformerFactory
}

func (withoutParamInformers) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	return nil, fmt.Errorf("no shared informer for %s", resource)
}

// objectCountQuota enforces count/RESOURCE.GROUP, for which the plugin makes evaluators on demand.
type objectCountQuota struct{}

func (objectCountQuota) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(generic.NewConfiguration(nil, nil))
	}
}

// serviceLookup finds a webhook's Service as kube-apiserver does. Outside the cluster there is no cluster DNS to ask.
type serviceLookup struct {
	host kubernetes.Interface
}

func (l serviceLookup) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	service, err := l.host.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	address := service.Spec.ClusterIP
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		address = service.Spec.ExternalName
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(address, strconv.Itoa(int(port)))}, nil
}
