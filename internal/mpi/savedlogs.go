package mpi

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	// SavedLogLines and savedLogBytes limit the end of a log that is saved.
	SavedLogLines = 500
	savedLogBytes = 32 << 10
	// savedWorkerLogs is the number of workers whose logs are saved for each attempt.
	savedWorkerLogs = 4
)

// SavedLog is the end of one container's log. The JSON form of a list of them is stored for each attempt
// (one run of the job, between two restarts).
type SavedLog struct {
	Role      v2beta1.Role `json:"role"`
	Pod       string       `json:"pod"`
	Container string       `json:"container"`
	// Lines each start with an RFC 3339 timestamp and a space.
	Lines []byte `json:"lines"`
}

// AttemptWithPendingLogs returns an attempt whose logs must be saved before any pod is deleted, or nil.
func (j Job) AttemptWithPendingLogs() *v2beta1.AttemptRecord {
	if i := slices.IndexFunc(j.Status.History, func(a v2beta1.AttemptRecord) bool { return a.LogsPending }); i >= 0 {
		return &j.Status.History[i]
	}
	return nil
}

// LogsToSave chooses the launcher, the worker that ended the attempt, and the first few other workers.
// It skips pods on unhealthy nodes, because a request to their kubelet would only time out.
func (j Job) LogsToSave(observed Observed, attempt *v2beta1.AttemptRecord) []*LogSource {
	cause := cmp.Or(attempt.Cause, &v2beta1.PodExit{})
	pods := observed.ownPods()
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == cause.UID }); i > 0 {
		pods = slices.Concat(pods[i:i+1], pods[:i], pods[i+1:])
	}
	var sources []*LogSource
	room := map[v2beta1.Role]int{v2beta1.RoleLauncher: 1, v2beta1.RoleWorker: savedWorkerLogs}
	for _, pod := range pods {
		role := roleOf(pod)
		if room[role] == 0 || j.replicaSpec(role) == nil || pod.Spec.NodeName == "" || observed.Nodes.hasUnhealthyNode(pod) {
			continue
		}
		source := &LogSource{Pod: pod, Container: j.mainContainer(role), Follow: pod.UID == cause.UID && pod.DeletionTimestamp != nil}
		if i := slices.IndexFunc(pod.Status.InitContainerStatuses, hasFailed); i >= 0 && pod.Status.Phase == corev1.PodFailed && !source.hasStarted() {
			source.Container = pod.Status.InitContainerStatuses[i].Name
		}
		status := source.status()
		source.Previous = pod.UID == cause.UID && cause.ExitCode != nil && status.State.Running != nil && status.LastTerminationState.Terminated != nil
		if source.hasStarted() {
			sources = append(sources, source)
			room[role]--
		}
	}
	return sources
}

func hasFailed(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}

// ReadLogTail keeps the end of a log that was requested with timestamps. If the stream breaks, it returns what it has read.
func ReadLogTail(source *LogSource, log io.Reader) (SavedLog, error) {
	var lines []byte
	err := eachLogLine(log, func(at time.Time, text []byte) {
		text = bytes.TrimSuffix(text, []byte("\n"))
		lines = fmt.Appendf(lines, "%s %s\n", at.Format(time.RFC3339Nano), text[:min(len(text), savedLogBytes/4)])
		for len(lines) > savedLogBytes {
			_, lines, _ = bytes.Cut(lines, []byte("\n"))
		}
	})
	return SavedLog{Role: roleOf(source.Pod), Pod: source.Pod.Name, Container: source.Container, Lines: lines}, err
}

// Print writes the part of the log that the window selects.
func (l SavedLog) Print(out io.Writer, window logs.Window, now time.Time) error {
	lines := slices.Collect(bytes.Lines(l.Lines))
	if window.TailLines != nil {
		lines = lastN(lines, int(min(*window.TailLines, int64(len(lines)))))
	}
	for _, line := range lines {
		prefix, text, _ := bytes.Cut(line, []byte(" "))
		if at, _ := time.Parse(time.RFC3339Nano, string(prefix)); at.Before(window.Since(now)) {
			continue
		}
		if window.Timestamps {
			text = line
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// SavedAttemptFor returns the attempt whose saved logs a request asks for, or nil if it asks for a pod's own log.
// podIsGone is set if the pod, or its previous run, was not found.
func (j Job) SavedAttemptFor(options *v2beta1.MPIJobLogOptions, podIsGone bool) (*v2beta1.AttemptRecord, error) {
	history := j.Status.History
	if options.Attempt == nil {
		if !podIsGone || !options.Previous && !j.Finished() {
			return nil, nil
		}
		for i := range slices.Backward(history) {
			if slices.ContainsFunc(history[i].SavedLogs, func(pod string) bool { return j.isRequestedPod(options, pod) }) {
				return &history[i], nil
			}
			if !options.Previous && history[i].RunningTime != nil {
				break
			}
		}
		return nil, nil
	}
	i := slices.IndexFunc(history, func(a v2beta1.AttemptRecord) bool { return int64(a.Number) == *options.Attempt })
	switch {
	case options.Previous:
		return nil, logs.BadRequest("attempt: give it or previous, not both")
	case len(history) == 0:
		return nil, logs.BadRequest("attempt: the job has no attempts in status.history")
	case i < 0:
		return nil, logs.BadRequest("attempt: status.history has no attempt %d; choose from %d to %d", *options.Attempt, history[0].Number, history[len(history)-1].Number)
	case history[i].EndTime == nil:
		return nil, nil
	case history[i].LogsPending:
		return nil, logs.NotAvailable("the logs of attempt %d are being saved", *options.Attempt)
	}
	return &history[i], nil
}

func (j Job) isRequestedPod(options *v2beta1.MPIJobLogOptions, pod string) bool {
	index, isWorker := j.workerIndex(pod)
	if options.Worker == nil {
		return !isWorker
	}
	return isWorker && int64(index) == *options.Worker
}

// SelectSavedLog returns the log that the options ask for among those that are stored for an attempt.
func (j Job) SelectSavedLog(options *v2beta1.MPIJobLogOptions, attempt *v2beta1.AttemptRecord, saved []SavedLog) (SavedLog, error) {
	i := slices.IndexFunc(saved, func(log SavedLog) bool { return j.isRequestedPod(options, log.Pod) })
	switch {
	case len(saved) == 0 && len(attempt.SavedLogs) > 0:
		return SavedLog{}, logs.BadRequest("the saved logs of attempt %d have expired", attempt.Number)
	case i < 0:
		return SavedLog{}, logs.BadRequest("that pod's log was not saved for attempt %d; the saved logs are %q", attempt.Number, attempt.SavedLogs)
	case options.Container != "" && options.Container != saved[i].Container:
		return SavedLog{}, logs.BadRequest("container: only the log of container %s was saved", saved[i].Container)
	}
	return saved[i], nil
}

// WorkersWithLogs returns the indexes of the workers whose logs were saved for an ended attempt, and otherwise of all workers.
// Attempt 0 means the current one, or the last one of a job whose workers are gone.
func (j Job) WorkersWithLogs(attempt int64) (indexes []int) {
	history, counts := j.Status.History, j.Status.ReplicaStatuses.Worker
	if attempt == 0 && j.Finished() && len(history) > 0 && (counts == nil || counts.Active == 0) {
		attempt = int64(history[len(history)-1].Number)
	}
	if i := slices.IndexFunc(history, func(a v2beta1.AttemptRecord) bool { return int64(a.Number) == attempt && a.EndTime != nil }); i >= 0 {
		for _, pod := range history[i].SavedLogs {
			if index, isWorker := j.workerIndex(pod); isWorker {
				indexes = append(indexes, index)
			}
		}
		slices.Sort(indexes)
	} else if j.Buildable() {
		for index := range j.Workers() {
			indexes = append(indexes, index)
		}
	}
	return indexes
}
