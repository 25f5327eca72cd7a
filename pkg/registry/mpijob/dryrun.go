package mpijob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/check"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	dryRunTimeout   = 4 * time.Second
	resultTTL       = 30 * time.Second
	resultCacheSize = 1024
	// dummyName and dummyUID replace the job's own, so that jobs with the same spec share a cached result.
	dummyName = "mpijob-check"
	dummyUID  = "00000000-0000-0000-0000-000000000000"
)

// dryRunner creates a job's pods as a dry run in the host cluster (the Kubernetes cluster that this server extends),
// which applies its validation, policies and webhooks.
type dryRunner struct {
	pods        corev1client.PodsGetter
	hasPolicies func() bool
	options     mpi.Options
	// results caches everything except rejections, by cacheKey.
	results  *cache.LRUExpireCache
	inFlight singleflight.Group
}

func newDryRunner(pods corev1client.PodsGetter, hasPolicies func() bool, options mpi.Options) *dryRunner {
	return &dryRunner{pods: pods, hasPolicies: hasPolicies, options: options, results: cache.NewLRUExpireCache(resultCacheSize)}
}

func (d *dryRunner) admit(ctx context.Context, job, old *v2beta1.MPIJob) check.Findings {
	var found check.Findings
	j := mpi.Job{MPIJob: &v2beta1.MPIJob{ObjectMeta: job.ObjectMeta, Spec: job.Spec}, Options: d.options}
	// Skip a job that another controller runs (runPolicy.managedBy), or whose spec is too invalid to build pods from.
	if !j.Managed() || !j.Buildable() {
		return found
	}
	if old == nil && job.Spec.LaunchMode == v2beta1.LaunchModeExec && d.options.Image == "" {
		found.Warn(field.NewPath("spec", "launchMode"), mpi.NoImageMessage)
	}
	if policy := job.Spec.RunPolicy; old == nil && policy.SchedulingPolicy != nil && d.options.GangScheduler == "" {
		found.Warn(field.NewPath("spec", "runPolicy", "schedulingPolicy"), "the job gets no PodGroup, since the server was started without --gang-scheduling")
	}
	j.Options.Image = cmp.Or(d.options.Image, "mlplane")
	if old != nil && job.Generation == old.Generation {
		return found
	}
	roles, oldRoles := job.Spec.MPIReplicaSpecs, cmp.Or(old, &v2beta1.MPIJob{}).Spec.MPIReplicaSpecs
	if templateChanged(roles.Launcher, oldRoles.Launcher) {
		result := d.check(ctx, j, launcherPod)
		found.Add(result.findings("Launcher", roles.Launcher))
		if result.addsFSGroup && job.Spec.LaunchMode == v2beta1.LaunchModeSSH {
			found.Warn(templatePath("Launcher"), "the cluster adds an fsGroup to this pod, as a service mesh may. "+
				"That makes the SSH key readable by its group, which ssh rejects when run as root")
		}
	}
	if templateChanged(roles.Worker, oldRoles.Worker) {
		found.Add(d.check(ctx, j, func(j mpi.Job) *corev1.Pod { return j.WorkerPod(0) }).findings("Worker", roles.Worker))
	}
	return found
}

func templateChanged(role, old *v2beta1.ReplicaSpec) bool {
	return role != nil && (old == nil || !equality.Semantic.DeepEqual(&role.Template, &old.Template))
}

// launcherPod returns the launcher's pod as the controller, or the Job controller, would create it.
func launcherPod(j mpi.Job) *corev1.Pod {
	pod := j.LauncherPod()
	if j.Spec.LauncherKind == v2beta1.LauncherKindJob {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: pod.Name, UID: dummyUID, Controller: new(true)}}
		pod.Labels[batchv1.JobNameLabel], pod.Labels["job-name"] = pod.Name, pod.Name
		pod.Name, pod.GenerateName = "", pod.Name+"-"
	}
	return pod
}

// dryRunResult is the host's response for one pod.
type dryRunResult struct {
	err         error
	warnings    []string
	addsFSGroup bool
}

// check tries a pod under the dummy name. A rejection is confirmed under the job's own name, on which it may depend.
func (d *dryRunner) check(ctx context.Context, j mpi.Job, build func(mpi.Job) *corev1.Pod) dryRunResult {
	dummy := mpi.Job{MPIJob: &v2beta1.MPIJob{Spec: j.Spec}, Options: j.Options}
	dummy.Namespace, dummy.Name, dummy.UID = j.Namespace, dummyName, dummyUID
	pod := build(dummy)
	key := cacheKey{hasPolicies: d.hasPolicies()}
	key.pod = hashPod(pod, key.hasPolicies)
	if cached, ok := d.results.Get(key); ok {
		return cached.(dryRunResult)
	}
	shared, _, _ := d.inFlight.Do(fmt.Sprint(key), func() (any, error) {
		result := d.createWithAnyServiceAccount(ctx, pod)
		if !apierrors.IsInvalid(result.err) {
			d.results.Add(key, result, resultTTL)
		}
		return result, nil
	})
	if result := shared.(dryRunResult); !apierrors.IsInvalid(result.err) {
		return result
	}
	return d.createWithAnyServiceAccount(ctx, build(j))
}

type cacheKey struct {
	hasPolicies bool
	pod         [sha256.Size]byte
}

// hashPod covers all that can affect the host's response. Only policies and webhooks read commands and the values of variables,
// so without them the jobs of a parameter sweep share a result.
func hashPod(pod *corev1.Pod, hasPolicies bool) [sha256.Size]byte {
	if !hasPolicies {
		pod = pod.DeepCopy()
		for i := range pod.Spec.Containers {
			container := &pod.Spec.Containers[i]
			container.Command, container.Args = nil, nil
			for i, variable := range container.Env {
				// Validation checks whether a value is set, and warnings depend on its references.
				if variable.Value != "" && !strings.Contains(variable.Value, "$(") {
					container.Env[i].Value = "set"
				}
			}
		}
	}
	encoded, _ := pod.Marshal() // Nothing in a pod can fail to encode.
	return sha256.Sum256(encoded)
}

// createWithAnyServiceAccount uses the default ServiceAccount if the pod's own does not exist yet, as with launchMode Exec.
// A policy may then object to that substitution, so only errors that name another field reject the job.
func (d *dryRunner) createWithAnyServiceAccount(ctx context.Context, pod *corev1.Pod) dryRunResult {
	result, account := d.create(ctx, pod), cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount)
	if account == "" || !apierrors.IsForbidden(result.err) || !strings.Contains(result.err.Error(), fmt.Sprintf("serviceaccount %q not found", account)) {
		return result
	}
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	result = d.create(ctx, pod)
	if apierrors.IsInvalid(result.err) && !slices.ContainsFunc(causesOf(result.err), func(c metav1.StatusCause) bool { return c.Field != "" }) {
		result.warnings = append(result.warnings, "its ServiceAccount does not exist yet, and with the default one the cluster rejects it: "+result.err.Error())
		result.err = nil
	}
	return result
}

func (d *dryRunner) create(ctx context.Context, pod *corev1.Pod) (result dryRunResult) {
	// Other requests may be waiting for this result.
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), warningCollector{}, &result.warnings), dryRunTimeout)
	defer cancel()
	// The host allows blockOwnerDeletion only with a permission on the owner, which the server lacks for Jobs.
	pod.OwnerReferences[0].BlockOwnerDeletion = nil
	admitted, err := d.pods.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// The name is checked last, so a pod that already exists has passed every other check.
	if !apierrors.IsAlreadyExists(err) {
		result.err = err
	}
	result.addsFSGroup = err == nil && hasFSGroup(admitted) && !hasFSGroup(pod)
	return result
}

// warningCollector appends the host's warnings to the *[]string that the request's context holds under this type.
type warningCollector struct{}

func (c warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(c).(*[]string); ok {
		*warnings = append(*warnings, text)
	}
}

func hasFSGroup(pod *corev1.Pod) bool {
	return pod.Spec.SecurityContext != nil && pod.Spec.SecurityContext.FSGroup != nil
}

func templatePath(role string) *field.Path {
	return field.NewPath("spec", "mpiReplicaSpecs", role, "template")
}

func causesOf(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// findings maps the host's response to the job's fields. The controller only appends to a template's lists, so the indexes match.
func (r dryRunResult) findings(roleName string, role *v2beta1.ReplicaSpec) check.Findings {
	var found check.Findings
	at := templatePath(roleName)
	for _, text := range r.warnings {
		found.Warn(at, "%s", text)
	}
	if !apierrors.IsInvalid(r.err) {
		if r.err != nil {
			found.Warn(at, "the cluster would not create this pod now: %v", r.err)
		}
		return found
	}
	for _, cause := range causesOf(r.err) {
		var index int
		_, err := fmt.Sscanf(cause.Field, "spec.initContainers[%d]", &index)
		// The controller's init containers copy the main container's settings, and so repeat its errors.
		if repeated := err == nil && index >= len(role.Template.Spec.InitContainers); cause.Field != "" && !repeated {
			kind := field.ErrorType(cause.Type)
			detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
			found.Reject(&field.Error{Type: kind, Field: at.String() + "." + cause.Field, BadValue: field.OmitValueType{}, Detail: detail})
		}
	}
	if len(found.Errors) == 0 {
		found.Reject(field.Forbidden(at, "the cluster rejects this pod: "+r.err.Error()))
	}
	return found
}
