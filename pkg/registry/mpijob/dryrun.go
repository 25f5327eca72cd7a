package mpijob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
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
	dryRunTimeout = 4 * time.Second
	verdictTTL    = 30 * time.Second
	verdictsKept  = 1024
	// dryRunName stands in for the job's, so that jobs which differ only in name share a verdict.
	dryRunName = "mpijob-check"
)

// dryRunner asks the host about the pods that a job would have. Only the host knows its version, policies and webhooks.
type dryRunner struct {
	pods    corev1client.PodsGetter
	options mpi.Options
	// verdicts holds all but refusals, which a job that has been mended must never inherit.
	verdicts *cache.LRUExpireCache
	inFlight singleflight.Group
}

func newDryRunner(pods corev1client.PodsGetter, options mpi.Options) *dryRunner {
	return &dryRunner{pods: pods, options: options, verdicts: cache.NewLRUExpireCache(verdictsKept)}
}

func (d *dryRunner) admit(ctx context.Context, job, old *v2beta1.MPIJob) check.Findings {
	var found check.Findings
	j := mpi.Job{MPIJob: &v2beta1.MPIJob{Spec: job.Spec}, Options: d.options}
	j.Name, j.Namespace = dryRunName, job.Namespace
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
	roles, oldRoles := job.Spec.MPIReplicaSpecs, cmp.Or(old, &v2beta1.MPIJob{}).Spec.MPIReplicaSpecs
	if templateChanged(roles.Launcher, oldRoles.Launcher) {
		answer := d.ask(ctx, j.LauncherPod())
		found.Add(explain(answer.err, "Launcher", roles.Launcher))
		if answer.addsFSGroup && job.Spec.LaunchMode == v2beta1.LaunchModeSSH {
			found.Warn(templatePath("Launcher"), "the cluster adds an fsGroup to this pod, as a service mesh may. "+
				"That makes the SSH key readable by its group, which ssh refuses when run as root")
		}
	}
	if templateChanged(roles.Worker, oldRoles.Worker) {
		found.Add(explain(d.ask(ctx, j.WorkerPod(0)).err, "Worker", roles.Worker))
	}
	return found
}

func templateChanged(role, old *v2beta1.ReplicaSpec) bool {
	return role != nil && (old == nil || !equality.Semantic.DeepEqual(&role.Template, &old.Template))
}

// verdict is the host's answer on one pod.
type verdict struct {
	err         error
	addsFSGroup bool
}

func (d *dryRunner) ask(ctx context.Context, pod *corev1.Pod) verdict {
	pod.Name, pod.GenerateName, pod.OwnerReferences = "", pod.Name+"-", nil
	// The job's own ServiceAccount may well be created after it.
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	key := similarity(pod)
	if known, ok := d.verdicts.Get(key); ok {
		return known.(verdict)
	}
	asked := false
	result, _, _ := d.inFlight.Do(key, func() (any, error) {
		asked = true
		return d.try(ctx, key, pod), nil
	})
	if answer := result.(verdict); asked || !apierrors.IsInvalid(answer.err) {
		return answer
	}
	// The refusal was of a similar pod, and may rest on the difference.
	return d.try(ctx, key, pod)
}

func (d *dryRunner) try(ctx context.Context, key string, pod *corev1.Pod) verdict {
	// Other requests may be waiting for this answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dryRunTimeout)
	defer cancel()
	admitted, err := d.pods.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	answer := verdict{err: err, addsFSGroup: err == nil && hasFSGroup(admitted) && !hasFSGroup(pod)}
	if !apierrors.IsInvalid(err) {
		d.verdicts.Add(key, answer, verdictTTL)
	}
	return answer
}

func hasFSGroup(pod *corev1.Pod) bool {
	return pod.Spec.SecurityContext != nil && pod.Spec.SecurityContext.FSGroup != nil
}

func templatePath(role string) *field.Path {
	return field.NewPath("spec", "mpiReplicaSpecs", role, "template")
}

// similarity is the same for the pods of a parameter sweep: those of one namespace that differ only in arguments and variables' values.
func similarity(pod *corev1.Pod) string {
	pod = pod.DeepCopy()
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Command, container.Args = nil, nil
		for j := range container.Env {
			container.Env[j].Value = ""
		}
	}
	encoded, _ := pod.Marshal() // Nothing in a pod can fail to encode.
	sum := sha256.Sum256(encoded)
	return string(sum[:])
}

// explain maps the host's answer to the job's fields. The controller only appends to a template's lists, so indexes hold.
func explain(answer error, roleName string, role *v2beta1.ReplicaSpec) check.Findings {
	var found check.Findings
	at := templatePath(roleName)
	var refusal *apierrors.StatusError
	if !apierrors.IsInvalid(answer) || !errors.As(answer, &refusal) {
		if answer != nil {
			found.Warn(at, "the cluster would not create this pod now: %v", answer)
		}
		return found
	}
	for _, cause := range cmp.Or(refusal.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		var index int
		_, err := fmt.Sscanf(cause.Field, "spec.initContainers[%d]", &index)
		// The controller's init containers repeat the main container's settings, and so its faults.
		if repeated := err == nil && index >= len(role.Template.Spec.InitContainers); cause.Field != "" && !repeated {
			kind := field.ErrorType(cause.Type)
			detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
			found.Refuse(&field.Error{Type: kind, Field: at.String() + "." + cause.Field, BadValue: field.OmitValueType{}, Detail: detail})
		}
	}
	if len(found.Errors) == 0 {
		found.Refuse(field.Forbidden(at, "the cluster refuses this pod: "+refusal.Error()))
	}
	return found
}
