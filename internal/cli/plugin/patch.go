package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/mlplane/mlplane/internal/kinds"
)

const fieldManager = "kubectl-mlplane"

func suspendCommand(s *session) *cobra.Command {
	return patchCommand(s, &cobra.Command{
		Use:     "suspend (KIND/NAME... | KIND -l LABELS | -f FILE)",
		Short:   "Delete an MPIJob's pods, or stop reconciling a KfDef, until it is resumed",
		Example: "  kubectl mlplane suspend mpijob/allreduce",
	})
}

func resumeCommand(s *session) *cobra.Command {
	return patchCommand(s, &cobra.Command{
		Use:     "resume (KIND/NAME... | KIND -l LABELS | -f FILE)",
		Short:   "Resume a suspended MPIJob or KfDef",
		Example: "  kubectl mlplane resume mpijob/allreduce",
	})
}

func retryCommand(s *session) *cobra.Command {
	return patchCommand(s, &cobra.Command{
		Use:     "retry (KIND/NAME... | KIND -l LABELS | -f FILE)",
		Short:   "Run a failed MPIJob again as a new job, retry a HostingDeployment's failed rollout, or fetch and apply a KfDef again",
		Example: "  kubectl mlplane retry hostingdeployment/churn",
	})
}

func stopCommand(s *session) *cobra.Command {
	return patchCommand(s, &cobra.Command{
		Use:     "stop (KIND/NAME... | KIND -l LABELS | -f FILE)",
		Short:   "Stop a HyperparameterTuningJob permanently, and keep its trials and best model",
		Example: "  kubectl mlplane stop hyperparametertuningjob/churn-search",
	})
}

// patcher runs a command that sets one field in each selected object. kinds.Kind.Patch chooses the field.
type patcher struct {
	*selection
	verb   kinds.Command
	output *output
	dryRun string
}

// patchCommand adds the flags and RunE to a command whose name is a kinds.Command.
// It accepts every kind, so that kinds.Kind.Patch can explain why a kind does not support the command.
func patchCommand(s *session, command *cobra.Command) *cobra.Command {
	verb := kinds.Command(command.Name())
	c := &patcher{selection: s.selectionFor(command, kinds.All.Supporting(verb)), verb: verb, output: newOutput(command)}
	c.allowUnsupported = true
	c.addFileFlags(command)
	c.addLabelFlag(command)
	command.Flags().StringVar(&c.dryRun, "dry-run", "none", "With server, the change is checked and not stored. With client, it is not sent.")
	command.Flag("dry-run").NoOptDefVal = "server"
	completeFlag(command, "dry-run", func() []string { return []string{"none", "server", "client"} })
	command.RunE = func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) }
	return command
}

func (c *patcher) run(ctx context.Context, args []string) error {
	suffix, ok := map[string]string{"none": "", "server": " (server dry run)", "client": " (dry run)"}[c.dryRun]
	if !ok {
		return fmt.Errorf("--dry-run must be none, server or client, not %q", c.dryRun)
	}
	if err := c.output.complete(); err != nil {
		return err
	}
	targets, err := c.all(args)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return errors.New("no object has those labels")
	}
	var failures []error
	for _, t := range targets {
		object, change, err := c.apply(ctx, t)
		switch {
		case err != nil:
			failures = append(failures, fmt.Errorf("cannot %s %s: %w", c.verb, t, err))
		case c.output.printer != nil:
			failures = append(failures, c.output.print(c.Out, object))
		default:
			fmt.Fprintf(c.Out, "%s %s%s\n", t, change.Result, suffix)
		}
		if err == nil && change.Warning != "" {
			fmt.Fprintln(c.ErrOut, "Warning:", printable(change.Warning))
		}
	}
	return errors.Join(failures...)
}

func (c *patcher) create(ctx context.Context, t target, object kinds.Object) (kinds.Object, error) {
	if c.dryRun == "client" {
		return t.result(object, nil)
	}
	request := t.client.Post().Namespace(t.namespace).Resource(t.kind.Plural).Param("fieldManager", fieldManager).Body(object)
	if c.dryRun == "server" {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return t.result(request.Do(ctx).Get())
}

// apply sends the patch with a resourceVersion precondition, so that it applies only to the object that was checked.
func (c *patcher) apply(ctx context.Context, t target) (object kinds.Object, change kinds.Patch, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if object, err = t.get(ctx); err != nil {
			return err
		}
		if change, err = t.kind.Patch(c.verb, object); change.Create != nil {
			object, err = c.create(ctx, t, change.Create)
			return err
		}
		if err != nil || change.Path == nil || c.dryRun == "client" {
			return err
		}
		patch := &unstructured.Unstructured{}
		patch.SetResourceVersion(object.GetResourceVersion())
		if err := unstructured.SetNestedField(patch.Object, change.Value, change.Path...); err != nil {
			return err
		}
		body, err := json.Marshal(patch.Object)
		if err != nil {
			return err
		}
		request := t.request(http.MethodPatch).SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", fieldManager).Body(body)
		if c.dryRun == "server" {
			request.Param("dryRun", metav1.DryRunAll)
		}
		object, err = t.result(request.Do(ctx).Get())
		return err
	})
	return object, change, err
}
