package mpijob

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/access"
	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// lookupTimeout bounds the reads around a stream, whose request has no deadline.
const lookupTimeout = 30 * time.Second

// podLogs reads the logs of a job's pods with the server's identity, for callers who have permission for pods/log.
type podLogs struct {
	// host is the Kubernetes cluster that runs the pods, or nil if there is none.
	host       kubernetes.Interface
	authorizer authorizer.UnconditionalAuthorizer
	saved      *savedlogs.Store
}

func newPodLogs(env genericregistry.Environment) (podLogs, error) {
	if env.Host == nil {
		return podLogs{}, nil
	}
	config := rest.CopyConfig(env.Host)
	// Under HTTP/2 each slow reader would have megabytes buffered here, on the connection that the controllers use.
	config.NextProtos = []string{"http/1.1"}
	host, err := kubernetes.NewForConfig(config)
	if err != nil {
		return podLogs{}, fmt.Errorf("connecting to the host to read logs: %w", err)
	}
	return podLogs{host, env.Authorizer, env.SavedLogs}, nil
}

func (p podLogs) open(ctx context.Context, job *v2beta1.MPIJob, options *v2beta1.MPIJobLogOptions) (logs.Log, error) {
	window := logs.Window{SinceSeconds: options.SinceSeconds, SinceTime: options.SinceTime, TailLines: options.TailLines, LimitBytes: options.LimitBytes, Timestamps: options.Timestamps}
	if err := window.Check(); err != nil {
		return nil, err
	}
	if p.host == nil {
		return nil, logs.BadRequest("this server has no cluster, so the job has no pods: start it with --kubeconfig or --in-cluster")
	}
	j := mpi.Job{MPIJob: job}
	// An attempt is one run of the job's pods. This is nil unless the request is for the logs that were saved when one ended.
	// The second argument says whether the pod is known to be gone.
	attempt, err := j.SavedAttemptFor(options, false)
	if err != nil {
		return nil, err
	}
	if attempt != nil {
		return p.openSaved(ctx, j, attempt, options, window)
	}
	source, err := p.find(ctx, j, options)
	if attempt, _ := j.SavedAttemptFor(options, apierrors.IsBadRequest(err)); attempt != nil {
		return p.openSaved(ctx, j, attempt, options, window)
	}
	if err != nil {
		return nil, err
	}
	if err := p.authorize(ctx, job.Namespace, source.Pod.Name); err != nil {
		return nil, err
	}
	wanted := &corev1.PodLogOptions{
		Container: source.Container, Previous: source.Previous, Follow: options.Follow, Timestamps: options.Timestamps,
		SinceSeconds: options.SinceSeconds, TailLines: options.TailLines, LimitBytes: options.LimitBytes,
	}
	if options.SinceTime != "" {
		wanted.SinceTime = &metav1.Time{Time: window.Since(time.Now())}
	}
	lines, err := p.stream(ctx, source.Pod, wanted)
	if err != nil {
		return nil, err
	}
	return format(options, source.Pod.Name, source.Container, func(out io.Writer) error {
		defer lines.Close()
		_, err := io.Copy(out, lines)
		return err
	}), nil
}

func (p podLogs) openSaved(ctx context.Context, job mpi.Job, attempt *v2beta1.AttemptRecord, options *v2beta1.MPIJobLogOptions, window logs.Window) (logs.Log, error) {
	var saved []mpi.SavedLog
	value, err := p.saved.Get(ctx, savedlogs.Key{Job: client.ObjectKeyFromObject(job), UID: job.UID, Attempt: attempt.Number})
	if err == nil && value != nil {
		err = json.Unmarshal(value, &saved)
	}
	if err != nil {
		return nil, apierrors.NewServiceUnavailable("reading the saved logs: " + err.Error())
	}
	log, err := job.SelectSavedLog(options, attempt, saved)
	if err != nil {
		return nil, err
	}
	if err := p.authorize(ctx, job.Namespace, log.Pod); err != nil {
		return nil, err
	}
	return format(options, log.Pod, log.Container, func(out io.Writer) error { return log.Print(out, window, time.Now()) }), nil
}

func (p podLogs) authorize(ctx context.Context, namespace, pod string) error {
	return access.Require(ctx, p.authorizer, authorizer.AttributesRecord{
		Verb: "get", APIVersion: "v1", Resource: "pods", Subresource: "log", Namespace: namespace, Name: pod,
	})
}

// format applies the options prefix and limitBytes.
func format(options *v2beta1.MPIJobLogOptions, pod, container string, log logs.Log) logs.Log {
	return logs.Limit(func(out io.Writer) error {
		if options.Prefix {
			out = logs.Prefix(out, fmt.Sprintf("[pod/%s/%s] ", pod, container))
		}
		return log(out)
	}, options.LimitBytes)
}

func (p podLogs) find(ctx context.Context, job mpi.Job, options *v2beta1.MPIJobLogOptions) (*mpi.LogSource, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	batch, err := p.host.BatchV1().Jobs(job.Namespace).Get(ctx, job.LauncherName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		batch = nil
	} else if err != nil {
		return nil, apierrors.NewServiceUnavailable("reading the launcher: " + err.Error())
	}
	pods, err := p.host.CoreV1().Pods(job.Namespace).List(ctx, job.LogCandidates(options))
	if err != nil {
		return nil, apierrors.NewServiceUnavailable("listing the job's pods: " + err.Error())
	}
	return job.LogSource(options, pods.Items, batch)
}

// stream requests the log by the pod's name, and then checks that the name still belongs to the same pod.
func (p podLogs) stream(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	pods := p.host.CoreV1().Pods(pod.Namespace)
	lines, err := pods.GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	present, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
	if err == nil && present.UID != pod.UID {
		err = logs.NotAvailable("pod %s has just been replaced", pod.Name)
	}
	if err != nil {
		lines.Close()
		return nil, err
	}
	return lines, nil
}
