package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const timelineWidth = 24

type history struct {
	*selection
	output *output
}

func historyCommand(s *session) *cobra.Command {
	command := &cobra.Command{
		Use:     "history (NAME | mpijob/NAME | -f FILE)",
		Short:   "List an MPIJob's attempts on a timeline, with why each ended",
		Example: "  kubectl mlplane history mpijob/allreduce\n  kubectl mlplane history allreduce -o wide",
	}
	c := &history{selection: s.selectionFor(command, kinds.All.Supporting(kinds.History)), output: newOutput(command, wideFormat)}
	c.addFileFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) }
	return command
}

func (c *history) run(ctx context.Context, args []string) error {
	if err := c.output.complete(); err != nil {
		return err
	}
	t, err := c.one(args)
	if err != nil {
		return err
	}
	object, err := t.get(ctx)
	if err != nil {
		return err
	}
	switch status := &object.(*v2beta1.MPIJob).Status; {
	case c.output.printer != nil:
		return c.output.print(c.Out, object)
	case len(status.History) == 0:
		fmt.Fprintf(c.ErrOut, "%s has no recorded attempts.\n", t)
		return nil
	default:
		return printHistory(c.Out, status, c.output.is(wideFormat), time.Now())
	}
}

func printHistory(out io.Writer, status *v2beta1.JobStatus, wide bool, now time.Time) error {
	endOf := func(attempt v2beta1.AttemptRecord) time.Time {
		return cmp.Or(attempt.EndTime, &metav1.Time{Time: now}).Time
	}
	first, last := status.History[0].StartTime.Time, endOf(status.History[len(status.History)-1])
	table := printers.GetNewTabWriter(out)
	row := func(cells ...string) {
		if !wide {
			cells = cells[:len(cells)-3]
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("ATTEMPT", "STARTED", "DURATION", "TIMELINE", "OUTCOME", "REASON", "EXIT", "POD", "NODE", "RECOVERY", "LOGS", "MESSAGE")
	for _, attempt := range status.History {
		cause, code := cmp.Or(attempt.Cause, &v2beta1.PodExit{}), ""
		if cause.ExitCode != nil {
			code = strconv.Itoa(int(*cause.ExitCode))
		}
		row(strconv.Itoa(int(attempt.Number)), attempt.StartTime.UTC().Format(time.RFC3339), duration.HumanDuration(endOf(attempt).Sub(attempt.StartTime.Time)),
			timeline(attempt, endOf(attempt), first, last), cmp.Or(string(attempt.Outcome), "Active"), cause.Reason, code, cause.Pod, cause.Node,
			attempt.Recovery, strings.Join(attempt.SavedLogs, ","), cause.Message)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	// Lost GPU time is that of the attempts that failed, were disrupted, or timed out with only some pods scheduled.
	usage := &status.Usage
	_, err := fmt.Fprintf(out, "░ waiting  █ running\nqueue time: %s, GPU-seconds: %d, lost GPU-seconds: %d, retries used: %d\n",
		duration.HumanDuration(time.Duration(usage.TotalQueueSeconds(now))*time.Second), usage.TotalGPUSeconds(now), usage.LostGPUSeconds, status.Attempt.Retries)
	return err
}

// timeline draws the waiting and running time of an attempt (one run of the job's pods) on an axis from first to last.
// Every attempt gets at least one cell.
func timeline(attempt v2beta1.AttemptRecord, end, first, last time.Time) string {
	cell := func(at time.Time) int {
		return min(max(int(timelineWidth*at.Sub(first).Seconds()/max(last.Sub(first).Seconds(), 1)), 0), timelineWidth)
	}
	from := min(cell(attempt.StartTime.Time), timelineWidth-1)
	to := max(cell(end), from+1)
	running := to
	if attempt.RunningTime != nil {
		running = min(max(cell(attempt.RunningTime.Time), from), to-1)
	}
	return strings.Repeat("·", from) + strings.Repeat("░", running-from) + strings.Repeat("█", to-running) + strings.Repeat("·", timelineWidth-to)
}
