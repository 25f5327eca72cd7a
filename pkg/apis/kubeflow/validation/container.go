package validation

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (p podChecker) container(at *field.Path, c *corev1.Container) {
	p.requiredFormat(at.Child("name"), c.Name, validation.IsDNS1123Label)
	p.Unique(at.Child("name"), c.Name, p.containerNames)
	// p.added holds the names that the controller adds to the pod.
	p.notReserved(at.Child("name"), c.Name, p.added.containers)
	p.image(at.Child("image"), c.Image)
	enum(p.checker, at.Child("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	enum(p.checker, at.Child("terminationMessagePolicy"), c.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	p.ports(at.Child("ports"), c.Ports)
	p.environment(at, c)
	p.mounts(at, c)
	p.resources(at.Child("resources"), &c.Resources)
	p.containerSecurity(at.Child("securityContext"), c.SecurityContext)
	p.probe(at.Child("readinessProbe"), c.ReadinessProbe, true)
	p.probe(at.Child("livenessProbe"), c.LivenessProbe, false)
	p.probe(at.Child("startupProbe"), c.StartupProbe, false)
	if c.Lifecycle != nil {
		p.hook(at.Child("lifecycle", "postStart"), c.Lifecycle.PostStart)
		p.hook(at.Child("lifecycle", "preStop"), c.Lifecycle.PreStop)
	}
}

func (p podChecker) initContainer(at *field.Path, c *corev1.Container) {
	// Init containers run one after another, so they may use the same host ports.
	p.hostPorts = sets.New[string]()
	p.container(at, c)
	if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
		return
	}
	for name, set := range sorted(map[string]bool{
		"readinessProbe": c.ReadinessProbe != nil, "livenessProbe": c.LivenessProbe != nil,
		"startupProbe": c.StartupProbe != nil, "lifecycle": c.Lifecycle != nil,
	}) {
		if set {
			p.Reject(field.Forbidden(at.Child(name), "an init container may have this only with restartPolicy Always"))
		}
	}
}

var (
	imageReference = regexp.MustCompile(`^(?:[\w.\-\[\]:]+/)?[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*(?::\w[\w.-]{0,127})?(?:@[\w+.-]+:[0-9a-fA-F]{32,})?$`)
	// Admission webhooks may still fill in such an image.
	imagePlaceholder = regexp.MustCompile(`[<{$]`)
)

func (f *checker) image(at *field.Path, image string) {
	switch {
	case image == "":
		f.Reject(field.Required(at, ""))
	case imageReference.MatchString(image):
	case imagePlaceholder.MatchString(image):
		f.Warn(at, "%q looks like a placeholder, which no node can pull", image)
	default:
		f.invalid(at, image, "must be [registry/]repository[:tag][@digest], with the repository in lower case and no spaces or scheme")
	}
}

func (p podChecker) ports(at *field.Path, ports []corev1.ContainerPort) {
	names, numbers := sets.New[string](), sets.New[string]()
	for i, port := range ports {
		at := at.Index(i)
		p.format(at.Child("name"), port.Name, validation.IsValidPortName)
		p.Unique(at.Child("name"), port.Name, names)
		between(p.checker, at.Child("containerPort"), &port.ContainerPort, 1, 65535)
		between(p.checker, at.Child("hostPort"), &port.HostPort, 0, 65535)
		enum(p.checker, at.Child("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		p.format(at.Child("hostIP"), port.HostIP, isIP)

		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if port.HostPort == 0 {
			p.Unique(at.Child("containerPort"), fmt.Sprintf("%d/%s", port.ContainerPort, protocol), numbers)
			continue
		}
		p.Unique(at.Child("hostPort"), fmt.Sprintf("%s:%d/%s", port.HostIP, port.HostPort, protocol), p.hostPorts)
		if p.pod.HostNetwork && port.HostPort != port.ContainerPort {
			p.invalid(at.Child("hostPort"), port.HostPort, "must equal containerPort when hostNetwork is true")
		}
	}
}

func (f *checker) environment(at *field.Path, c *corev1.Container) {
	names := sets.New[string]()
	for i, variable := range c.Env {
		at := at.Child("env").Index(i)
		if names.Has(variable.Name) {
			f.Warn(at.Child("name"), "the variable %q is set more than once; the last value applies, and server-side apply rejects the duplicate", variable.Name)
		}
		names.Insert(variable.Name)
		f.required(at.Child("name"), variable.Name)
		f.variableName(at.Child("name"), variable.Name)
		if variable.ValueFrom == nil {
			continue
		}
		if variable.Value != "" {
			f.Reject(field.Forbidden(at.Child("valueFrom"), "cannot be combined with value"))
		}
		f.variableSource(at.Child("valueFrom"), variable.ValueFrom)
	}
	for i, source := range c.EnvFrom {
		at := at.Child("envFrom").Index(i)
		f.exactlyOne(at, source, "configMapRef or secretRef")
		f.variableName(at.Child("prefix"), source.Prefix)
		if source.ConfigMapRef != nil {
			f.objectName(at.Child("configMapRef", "name"), source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			f.objectName(at.Child("secretRef", "name"), source.SecretRef.Name)
		}
	}
}

func (f *checker) variableName(at *field.Path, name string) {
	switch {
	case name == "":
	case len(validation.IsRelaxedEnvVarName(name)) > 0 || strings.ContainsFunc(name, unicode.IsSpace):
		f.invalid(at, name, "must be printable ASCII without spaces or '='")
	case len(validation.IsEnvVarName(name)) > 0:
		f.Warn(at, "%q is rejected by Kubernetes before 1.32, and shells do not pass it on to ranks", name)
	}
}

var (
	variableField    = regexp.MustCompile(`^(metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])|spec\.(nodeName|host|serviceAccountName)|status\.(host|pod)IPs?)$`)
	variableResource = regexp.MustCompile(`^(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)$`)
)

func (f *checker) variableSource(at *field.Path, source *corev1.EnvVarSource) {
	f.exactlyOne(at, *source, "a source, such as secretKeyRef")
	if ref := source.SecretKeyRef; ref != nil {
		f.objectName(at.Child("secretKeyRef", "name"), ref.Name)
		f.requiredFormat(at.Child("secretKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
	}
	if ref := source.ConfigMapKeyRef; ref != nil {
		f.objectName(at.Child("configMapKeyRef", "name"), ref.Name)
		f.requiredFormat(at.Child("configMapKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
	}
	if ref := source.FieldRef; ref != nil && !variableField.MatchString(ref.FieldPath) {
		f.invalid(at.Child("fieldRef", "fieldPath"), ref.FieldPath, "must be metadata.name, .namespace, .uid, .labels['key'] or .annotations['key'], "+
			"spec.nodeName, spec.serviceAccountName, or status.podIP, .podIPs, .hostIP or .hostIPs")
	}
	if ref := source.ResourceFieldRef; ref != nil && !variableResource.MatchString(ref.Resource) {
		f.invalid(at.Child("resourceFieldRef", "resource"), ref.Resource,
			"must be limits. or requests., followed by cpu, memory, ephemeral-storage or hugepages-<size>")
	}
}

func (f *checker) objectName(at *field.Path, name string) {
	f.requiredFormat(at, name, validation.IsDNS1123Subdomain)
}

func (f *checker) probe(at *field.Path, probe *corev1.Probe, readiness bool) {
	if probe == nil {
		return
	}
	f.exactlyOne(at, probe.ProbeHandler, "exec, httpGet, tcpSocket or grpc")
	f.action(at, probe.Exec, probe.HTTPGet, probe.TCPSocket)
	if probe.GRPC != nil {
		between(f, at.Child("grpc", "port"), &probe.GRPC.Port, 1, 65535)
	}
	atLeast(f, at.Child("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	atLeast(f, at.Child("timeoutSeconds"), &probe.TimeoutSeconds, 0)
	atLeast(f, at.Child("periodSeconds"), &probe.PeriodSeconds, 0)
	atLeast(f, at.Child("successThreshold"), &probe.SuccessThreshold, 0)
	atLeast(f, at.Child("failureThreshold"), &probe.FailureThreshold, 0)
	atLeast(f, at.Child("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
	if !readiness && probe.SuccessThreshold > 1 {
		f.invalid(at.Child("successThreshold"), probe.SuccessThreshold, "must be 1 for liveness and startup probes")
	}
}

func (f *checker) hook(at *field.Path, hook *corev1.LifecycleHandler) {
	if hook != nil {
		f.exactlyOne(at, *hook, "exec, httpGet or sleep")
		f.action(at, hook.Exec, hook.HTTPGet, hook.TCPSocket)
	}
}

func (f *checker) action(at *field.Path, exec *corev1.ExecAction, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
	if exec != nil && len(exec.Command) == 0 {
		f.Reject(field.Required(at.Child("exec", "command"), ""))
	}
	if get != nil {
		f.portReference(at.Child("httpGet", "port"), get.Port)
		enum(f, at.Child("httpGet", "scheme"), get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
	}
	if socket != nil {
		f.portReference(at.Child("tcpSocket", "port"), socket.Port)
	}
}

func (f *checker) portReference(at *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		f.requiredFormat(at, port.StrVal, validation.IsValidPortName)
	} else {
		between(f, at, &port.IntVal, 1, 65535)
	}
}
