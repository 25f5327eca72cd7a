package plugin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/guptarohit/asciigraph"
	"k8s.io/apimachinery/pkg/util/duration"

	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	plotHeight   = 8
	maxPlotWidth = 60
	minPlotWidth = 20
	// plotMargin is room for the labels of both axes.
	plotMargin = 18
)

// result is a trial (one training job of a tuning job) that has ended with an objective metric value.
type result struct {
	end   time.Time
	value float64
	rank  int32
}

// resultsOf returns the results in order of time, when the tuning job started, and the name of its objective.
func resultsOf(trials []sagemakerv1.Trial) (results []result, start time.Time, objective string) {
	for _, trial := range trials {
		metric := trial.FinalHyperParameterTuningJobObjectiveMetric
		if metric == nil || trial.TrainingEndTime == nil {
			continue
		}
		value, err := strconv.ParseFloat(metric.Value, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			continue
		}
		results, objective = append(results, result{trial.TrainingEndTime.Time, value, trial.Rank}), cmp.Or(objective, metric.MetricName)
		if created := cmp.Or(trial.CreationTime, trial.TrainingEndTime).Time; start.IsZero() || created.Before(start) {
			start = created
		}
	}
	slices.SortStableFunc(results, func(a, b result) int { return a.end.Compare(b.end) })
	return results, start, objective
}

// plotObjective draws the best result so far as a line, and the others as dots. It returns "" for fewer than two results.
func plotObjective(trials []sagemakerv1.Trial, screenWidth int) string {
	results, start, objective := resultsOf(trials)
	if len(results) < 2 {
		return ""
	}
	width := maxPlotWidth
	if screenWidth > 0 {
		width = max(minPlotWidth, min(width, screenWidth-plotMargin))
	}
	span := max(results[len(results)-1].end.Sub(start), time.Second)
	// One column more than the axis needs makes room to draw the last result.
	empty := func() []float64 { return slices.Repeat([]float64{math.NaN()}, width+1) }
	line, best := empty(), results[0]
	var series [][]float64
	for _, r := range results {
		column := max(0, int(r.end.Sub(start).Seconds()/span.Seconds()*float64(width-1)))
		if r.rank < best.rank {
			best = r
		}
		for later := column; later <= width; later++ {
			line[later] = best.value
		}
		dot := empty()
		dot[column] = r.value
		series = append(series, dot)
	}
	// Each dot blanks the cell to its left, so the later ones are drawn first.
	slices.Reverse(series)
	dots := slices.Repeat([]asciigraph.CharSet{{StartCap: " ", EndCap: "•"}}, len(series))
	return "\n" + asciigraph.PlotMany(append(series, line),
		asciigraph.SeriesChars(dots...), asciigraph.Height(plotHeight),
		asciigraph.YAxisValueFormatter(func(value float64) string { return strconv.FormatFloat(value, 'g', 4, 64) }),
		asciigraph.XAxisRange(0, span.Seconds()), asciigraph.XAxisTickCount(3),
		asciigraph.XAxisValueFormatter(func(seconds float64) string { return duration.HumanDuration(time.Duration(seconds) * time.Second) }),
		asciigraph.Caption(printable(objective)+" over time (line: best so far)"),
	) + "\n"
}
