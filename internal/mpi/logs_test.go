package mpi

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const logTime = "2026-01-02T15:04:05.5Z "

func TestASavedLogIsASizeLimitedTail(t *testing.T) {
	log := strings.Repeat(logTime+strings.Repeat("x", 200<<10)+"\n", 20) + logTime + "last words"
	saved, err := ReadLogTail(&LogSource{Pod: &corev1.Pod{}}, strings.NewReader(log))
	expect(t, "error, size and end", []any{err, len(saved.Lines) <= savedLogBytes, strings.HasSuffix(string(saved.Lines), "x\n"+logTime+"last words\n")}, "[<nil> true true]")
}

func TestProgressFromALog(t *testing.T) {
	policy := &v2beta1.ProgressPolicy{Pattern: `\d+%`, DeadlineSeconds: new(int32(60))}
	for log, want := range map[string]string{
		logTime + " 1%|#\r 2%|##\r\n":                                  "2% 1m0s",
		logTime + strings.Repeat("x", 1<<20) + "\n" + logTime + "3%\n": "3% 1m0s",
		"": " 1m0s",
		"unable to retrieve container logs for containerd://1": " 0s",
	} {
		var tracker ProgressTracker
		var progress Progress
		for _, now := range []time.Time{time.Unix(0, 0), time.Unix(60, 0)} {
			progress, _ = tracker.Update(policy, &LogSource{Pod: &corev1.Pod{}}, now, func(*corev1.PodLogOptions) (io.ReadCloser, error) {
				return io.NopCloser(strings.NewReader(log)), nil
			})
		}
		expect(t, shorten(log, 60), fmt.Sprintf("%s %s", progress.Value, progress.HungFor), want)
	}
}
