package validation

import (
	"cmp"
	"math"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// podChecker applies the pod validation rules that are common to all Kubernetes versions. kube-apiserver checks the rest.
type podChecker struct {
	*checker
	pod *corev1.PodSpec
	// added is what the controller adds to the pod.
	added additions
	// The names declared so far.
	volumeNames, containerNames, claimNames, hostPorts sets.Set[string]
}

func (f *checker) podTemplate(at *field.Path, template *corev1.PodTemplateSpec, added additions) {
	f.Reject(metavalidation.ValidateLabels(template.Labels, at.Child("metadata", "labels"))...)
	f.Reject(apivalidation.ValidateAnnotations(template.Annotations, at.Child("metadata", "annotations"))...)

	pod := &template.Spec
	at = at.Child("spec")
	p := podChecker{f, pod, added, sets.New[string](), sets.New[string](), sets.New[string](), sets.New[string]()}
	for i := range pod.Volumes {
		p.volume(at.Child("volumes").Index(i), &pod.Volumes[i])
	}
	for i, claim := range pod.ResourceClaims {
		p.resourceClaim(at.Child("resourceClaims").Index(i), claim)
	}
	if len(pod.Containers) == 0 {
		f.Reject(field.Required(at.Child("containers"), "a pod needs at least one container"))
	}
	for i := range pod.Containers {
		p.container(at.Child("containers").Index(i), &pod.Containers[i])
	}
	for i := range pod.InitContainers {
		p.initContainer(at.Child("initContainers").Index(i), &pod.InitContainers[i])
	}
	if len(pod.EphemeralContainers) > 0 {
		f.Reject(field.Forbidden(at.Child("ephemeralContainers"), "can only be added to a running pod"))
	}
	p.settings(at)
	p.dns(at)
	p.podSecurity(at)
	f.scheduling(at, pod)
}

func (p podChecker) settings(at *field.Path) {
	p.format(at.Child("serviceAccountName"), p.pod.ServiceAccountName, validation.IsDNS1123Subdomain)
	p.format(at.Child("serviceAccount"), p.pod.DeprecatedServiceAccount, validation.IsDNS1123Subdomain)
	p.format(at.Child("runtimeClassName"), ptr.Deref(p.pod.RuntimeClassName, ""), validation.IsDNS1123Subdomain)
	between(p.checker, at.Child("activeDeadlineSeconds"), p.pod.ActiveDeadlineSeconds, 1, math.MaxInt32)
	atLeast(p.checker, at.Child("terminationGracePeriodSeconds"), p.pod.TerminationGracePeriodSeconds, 0)
	for i, secret := range p.pod.ImagePullSecrets {
		p.format(at.Child("imagePullSecrets").Index(i).Child("name"), secret.Name, validation.IsDNS1123Subdomain)
	}
	for i, gate := range p.pod.ReadinessGates {
		p.requiredFormat(at.Child("readinessGates").Index(i).Child("conditionType"), string(gate.ConditionType), validation.IsQualifiedName)
	}
	if p.pod.OS != nil {
		requiredEnum(p.checker, at.Child("os", "name"), p.pod.OS.Name, corev1.Linux, corev1.Windows)
	}
	if p.pod.Resources != nil {
		p.resources(at.Child("resources"), p.pod.Resources)
	}
}

func (p podChecker) resourceClaim(at *field.Path, claim corev1.PodResourceClaim) {
	p.requiredFormat(at.Child("name"), claim.Name, validation.IsDNS1123Label)
	p.Unique(at.Child("name"), claim.Name, p.claimNames)
	p.exactlyOne(at, claim, "resourceClaimName or resourceClaimTemplateName")
}

func (p podChecker) dns(at *field.Path) {
	enum(p.checker, at.Child("dnsPolicy"), p.pod.DNSPolicy,
		corev1.DNSClusterFirst, corev1.DNSClusterFirstWithHostNet, corev1.DNSDefault, corev1.DNSNone)
	servers := ptr.Deref(p.pod.DNSConfig, corev1.PodDNSConfig{}).Nameservers
	serversPath := at.Child("dnsConfig", "nameservers")
	if p.pod.DNSPolicy == corev1.DNSNone && len(servers) == 0 {
		p.Reject(field.Required(serversPath, "dnsPolicy None needs a name server"))
	}
	if p.pod.DNSPolicy == corev1.DNSDefault && !p.pod.HostNetwork {
		p.Warn(at.Child("dnsPolicy"), "Default bypasses the cluster's DNS, which resolves the names in the hostfile")
	}
	for i, server := range servers {
		p.requiredFormat(serversPath.Index(i), server, isIP)
	}
	for i, alias := range p.pod.HostAliases {
		p.requiredFormat(at.Child("hostAliases").Index(i).Child("ip"), alias.IP, isIP)
		for j, name := range alias.Hostnames {
			p.requiredFormat(at.Child("hostAliases").Index(i).Child("hostnames").Index(j), name, validation.IsDNS1123Subdomain)
		}
	}
}

func isIP(value string) []string {
	if _, err := netip.ParseAddr(value); err != nil {
		return []string{"must be an IP address"}
	}
	return nil
}

func (p podChecker) podSecurity(at *field.Path) {
	if p.pod.HostPID && ptr.Deref(p.pod.ShareProcessNamespace, false) {
		p.invalid(at.Child("shareProcessNamespace"), true, "cannot be combined with hostPID")
	}
	security := p.pod.SecurityContext
	if security == nil {
		return
	}
	at = at.Child("securityContext")
	p.user(at, security.RunAsUser, security.RunAsGroup, security.SeccompProfile)
	between(p.checker, at.Child("fsGroup"), security.FSGroup, 0, math.MaxInt32)
	for i, group := range security.SupplementalGroups {
		between(p.checker, at.Child("supplementalGroups").Index(i), &group, 0, math.MaxInt32)
	}
	optionalEnum(p.checker, at.Child("fsGroupChangePolicy"), security.FSGroupChangePolicy,
		corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
}

func (p podChecker) containerSecurity(at *field.Path, security *corev1.SecurityContext) {
	security = cmp.Or(security, &corev1.SecurityContext{})
	p.user(at, security.RunAsUser, security.RunAsGroup, security.SeccompProfile)
	if user, nonRoot := effectiveUser(p.pod, security); ptr.Deref(nonRoot, false) && ptr.Deref(user, 1) == 0 {
		p.invalid(at.Child("runAsUser"), 0, "contradicts runAsNonRoot")
	}
	if ptr.Deref(security.Privileged, false) && !ptr.Deref(security.AllowPrivilegeEscalation, true) {
		p.invalid(at.Child("allowPrivilegeEscalation"), false, "contradicts privileged")
	}
}

func (p podChecker) user(at *field.Path, user, group *int64, seccomp *corev1.SeccompProfile) {
	between(p.checker, at.Child("runAsUser"), user, 0, math.MaxInt32)
	between(p.checker, at.Child("runAsGroup"), group, 0, math.MaxInt32)
	if seccomp != nil {
		requiredEnum(p.checker, at.Child("seccompProfile", "type"), seccomp.Type,
			corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined, corev1.SeccompProfileTypeLocalhost)
	}
}

// effectiveUser returns a container's user settings, which default to those of its pod.
func effectiveUser(pod *corev1.PodSpec, own *corev1.SecurityContext) (user *int64, nonRoot *bool) {
	shared := cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	return cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)
}
