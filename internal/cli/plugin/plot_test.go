package plugin

import (
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func trialAt(minute int64, value string, rank int32) sagemakerv1.Trial {
	return sagemakerv1.Trial{Rank: rank, TrainingJobSummary: sagemakerv1.TrainingJobSummary{
		CreationTime: new(metav1.Unix(0, 0)), TrainingEndTime: new(metav1.Unix(60*minute, 0)),
		FinalHyperParameterTuningJobObjectiveMetric: &sagemakerv1.ObjectiveMetric{MetricName: "loss\x1b", Value: value},
	}}
}

func TestThePlotFollowsTheBestRank(t *testing.T) {
	plot := plotObjective([]sagemakerv1.Trial{trialAt(20, "0", 1), trialAt(10, "4", 2), trialAt(40, "8", 3), trialAt(30, "NaN", 4), {}}, 40)
	const want = `
  8┤                     •
  7┤
  6┤
  5┤
  4┤    ╶────╮
  3┤         │
  2┤         │
  1┤         │
  0┤         ╰────────────
   └┬──────────┬──────────┬
   0s         20m        40m
    loss\x1b over time (line: best so far)
`
	if plot != want {
		t.Errorf("got%s", plot)
	}
}

func TestThePlotFitsTheScreenForExtremeValues(t *testing.T) {
	for _, values := range [][2]string{{"1", "1"}, {"0", "0"}, {"-3.4e38", "3.4e38"}, {"1e-45", "2e-45"}, {"16777215", "16777216"}} {
		plot := plotObjective([]sagemakerv1.Trial{trialAt(0, values[0], 1), trialAt(0, values[1], 2)}, 0)
		lines := strings.Split(plot, "\n")
		if len(lines) < 4 || len(lines) > plotHeight+7 || utf8.RuneCountInString(lines[1]) > 80 {
			t.Errorf("%v gave%s", values, plot)
		}
	}
}
