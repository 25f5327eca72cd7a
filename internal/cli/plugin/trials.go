package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kinds"
	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	defaultTop  = 10
	acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io"
)

// trials is the command that lists the trials of a tuning job: the training jobs that it has started.
type trials struct {
	*selection
	output    *output
	top       int
	noHeaders bool
}

func trialsCommand(s *session) *cobra.Command {
	command := &cobra.Command{
		Use:     "trials (NAME | hyperparametertuningjob/NAME | -f FILE)",
		Short:   "Rank the trials of a HyperparameterTuningJob, and plot its objective over time",
		Example: "  kubectl mlplane trials churn-search\n  kubectl mlplane trials churn-search -o jsonpath='{.trials[0].trainingJobName}'",
	}
	formats := genericclioptions.NewPrintFlags("")
	formats.NamePrintFlags = nil
	c := &trials{selection: s.selectionFor(command, kinds.All.Supporting(kinds.Trials)), output: addOutput(command, formats, wideFormat)}
	c.addFileFlags(command)
	command.Flags().IntVar(&c.top, "top", 0, fmt.Sprintf("How many trials to list (default %d, and all with --output).", defaultTop))
	command.Flags().BoolVar(&c.noHeaders, "no-headers", false, "Print only the rows: no heading and no plot.")
	command.RunE = func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) }
	return command
}

func (c *trials) run(ctx context.Context, args []string) error {
	if err := c.output.complete(); err != nil {
		return err
	}
	switch {
	case c.top < 0:
		return errors.New("--top must not be negative")
	case c.top == 0 && c.output.is(""):
		c.top = defaultTop
	case c.top == 0:
		c.top = math.MaxInt32
	}
	t, err := c.one(args)
	if err != nil {
		return err
	}
	board := &sagemakerv1.Leaderboard{}
	if c.output.printer != nil {
		if err := bestTrials(t, c.top).Do(ctx).Into(board); err != nil {
			return err
		}
		board.SetGroupVersionKind(t.kind.Preferred().GroupVersion().WithKind("Leaderboard"))
		return c.output.print(c.Out, board)
	}
	if err := bestTrials(t, math.MaxInt32).Do(ctx).Into(board); err != nil {
		return err
	}
	if len(board.Trials) == 0 {
		fmt.Fprintf(c.ErrOut, "%s has no trials yet.\n", t)
		return nil
	}
	if err := c.printTable(ctx, t); err != nil || c.noHeaders {
		return err
	}
	if more := len(board.Trials) - c.top; more > 0 {
		fmt.Fprintf(c.Out, "%d more; --top %d lists all\n", more, len(board.Trials))
	}
	width, _, _ := c.terminal()
	_, err = fmt.Fprint(c.Out, plotObjective(board.Trials, width))
	return err
}

func bestTrials(t target, count int) *rest.Request {
	return t.request(http.MethodGet).SubResource("trials").Param("limit", strconv.Itoa(count))
}

// printTable prints the server's own columns.
func (c *trials) printTable(ctx context.Context, t target) error {
	body, err := bodyOf(bestTrials(t, c.top).SetHeader("Accept", acceptTable).Do(ctx))
	if err != nil {
		return err
	}
	table := &metav1.Table{}
	if err := json.Unmarshal(body, table); err != nil {
		return fmt.Errorf("reading the leaderboard of %s: %w", t, err)
	}
	for _, row := range table.Rows {
		for i, cell := range row.Cells {
			row.Cells[i] = printable(fmt.Sprint(cell))
		}
	}
	return printers.NewTablePrinter(printers.PrintOptions{NoHeaders: c.noHeaders, Wide: c.output.is(wideFormat)}).PrintObj(table, c.Out)
}
