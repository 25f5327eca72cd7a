package mpi

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	progressWriteInterval = 30 * time.Second
	maxProgressBytes      = 64
	// maxLineBytes is how much of each log line is matched against the pattern.
	maxLineBytes = 64 << 10
)

// Progress is what the launcher's log has shown.
type Progress struct {
	// Value is the latest match of the pattern, as the status shows it.
	Value string
	// HungFor is the deadline that has passed without progress, or zero.
	HungFor time.Duration
	// NextRead is when to read the log again. It is zero if the log is not being read.
	NextRead time.Time
}

// ProgressTracker follows one run of a launcher's container. It is kept in memory only,
// so a restart of the controller restarts the deadline: a hang is then found later, never earlier.
type ProgressTracker struct {
	run     string
	pattern *regexp.Regexp
	value   string
	// cursor is the timestamp of the newest line, by the node's clock. The other times are by the controller's clock.
	cursor time.Time
	// lastProgress is the time of the last read that found progress, or the start of tracking.
	lastProgress, lastCompleteRead, lastRead time.Time
	hasProgressed                            bool
}

// ProgressSource returns the container whose log shows progress, or nil if there is none to read.
func (j Job) ProgressSource(observed Observed) *LogSource {
	pod := observed.launcher.live()
	if j.Spec.RunPolicy.ProgressPolicy == nil || j.Finished() || pod == nil || observed.Nodes.hasUnhealthyNode(pod) {
		return nil
	}
	if source := (&LogSource{Pod: pod, Container: j.mainContainer(v2beta1.RoleLauncher)}); source.status().State.Running != nil {
		return source
	}
	return nil
}

// Update reads the new lines of the log, if that is due. The result is valid even if reading fails.
func (t *ProgressTracker) Update(policy *v2beta1.ProgressPolicy, source *LogSource, now time.Time,
	open func(*corev1.PodLogOptions) (io.ReadCloser, error),
) (progress Progress, err error) {
	if run := fmt.Sprint(source.Pod.UID, "/", source.status().RestartCount, "/", policy.Pattern); run != t.run {
		pattern, err := regexp.Compile(policy.Pattern)
		if err != nil {
			return Progress{}, err
		}
		*t = ProgressTracker{run: run, pattern: pattern, lastProgress: now}
	}
	interval := progressWriteInterval
	if policy.DeadlineSeconds != nil {
		interval = min(interval, max(time.Duration(*policy.DeadlineSeconds)*time.Second/4, time.Second))
	}
	if !now.Before(t.lastRead.Add(interval)) {
		t.lastRead = now
		if err = t.read(source, now, open); err == nil {
			t.lastCompleteRead = now
		}
	}
	progress = Progress{Value: shorten(strings.Join(strings.Fields(sanitize(t.value)), " "), maxProgressBytes), NextRead: t.lastRead.Add(interval)}
	seconds := policy.DeadlineSeconds
	if !t.hasProgressed {
		seconds = cmp.Or(policy.StartupDeadlineSeconds, seconds)
	}
	if seconds != nil && t.lastCompleteRead.Sub(t.lastProgress) >= time.Duration(*seconds)*time.Second {
		progress.HungFor = time.Duration(*seconds) * time.Second
	}
	return progress, err
}

func (t *ProgressTracker) read(source *LogSource, now time.Time, open func(*corev1.PodLogOptions) (io.ReadCloser, error)) error {
	options, previous := &corev1.PodLogOptions{Container: source.Container, Timestamps: true}, t.cursor
	if !previous.IsZero() {
		options.SinceTime = &metav1.Time{Time: previous}
	}
	stream, err := open(options)
	if err != nil {
		return err
	}
	defer stream.Close()
	return eachLogLine(stream, func(at time.Time, text []byte) {
		// sinceTime has whole seconds, so some lines are sent again.
		if !at.After(previous) {
			return
		}
		if at.After(t.cursor) {
			t.cursor = at
		}
		// A progress bar puts many updates on one line, separated by carriage returns.
		for update := range bytes.SplitSeq(bytes.TrimRight(text, "\r\n"), []byte("\r")) {
			if match := t.pattern.FindSubmatch(update); match != nil {
				t.lastProgress, t.hasProgressed, t.value = now, true, string(match[min(1, len(match)-1)])
			}
		}
	})
}

// eachLogLine visits the lines of a log that was requested with timestamps. It truncates long lines.
// The kubelet reports some errors as a line without a timestamp in a successful response, so such a line is an error.
func eachLogLine(log io.Reader, visit func(at time.Time, text []byte)) error {
	reader := bufio.NewReaderSize(log, maxLineBytes)
	for continued := false; ; {
		line, err := reader.ReadSlice('\n')
		if len(line) > 0 && !continued {
			prefix, text, _ := bytes.Cut(line, []byte(" "))
			at, parseErr := time.Parse(time.RFC3339Nano, string(prefix))
			if parseErr != nil {
				return fmt.Errorf("the kubelet answered %q", shorten(string(line), maxCauseMessageBytes))
			}
			visit(at, text)
		}
		switch continued = errors.Is(err, bufio.ErrBufferFull); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !continued:
			return err
		}
	}
}

func (j Job) reportProgress(observed Observed, now time.Time) {
	switch value, last := observed.Progress.Value, j.Status.Progress; {
	case j.Spec.RunPolicy.ProgressPolicy == nil:
		j.Status.Progress = nil
	case value != "" && (last == nil || last.Value != value && now.Sub(last.UpdateTime.Time) >= progressWriteInterval):
		j.Status.Progress = &v2beta1.Progress{Value: value, UpdateTime: *timestamp(now)}
	}
}
