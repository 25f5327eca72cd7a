// Package execclient is the program through which a launcher starts ranks with pods/exec instead of ssh (launchMode Exec).
// It takes the place of kubectl, of which it has only the exec verb.
package execclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"

	"github.com/mlplane/mlplane/internal/mpi"
)

// kubectlScript gives the client the name under which older manifests call it.
const kubectlScript = `#!/bin/sh
exec "${0%/*}/mlplane" ` + mpi.ExecClientCommand + ` "$@"
`

// Command returns the hidden subcommand.
func Command() *cobra.Command {
	command := &cobra.Command{Use: mpi.ExecClientCommand, Short: "Start MPI ranks through the exec API", Hidden: true}
	command.AddCommand(execCommand(), &cobra.Command{
		Use: "install DIRECTORY", Short: "Copy this client into a directory", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return install(args[0]) },
	})
	return command
}

func install(directory string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(filepath.Join(directory, "mlplane"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Close()); err != nil {
		return fmt.Errorf("copying the exec client: %w", err)
	}
	return os.WriteFile(filepath.Join(directory, "kubectl"), []byte(kubectlScript), 0o755)
}

func execCommand() *cobra.Command {
	request := corev1.PodExecOptions{Stdout: true, Stderr: true}
	command := &cobra.Command{
		Use: "exec POD -- COMMAND [ARG...]", Short: "Run a command in a pod of this namespace", Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			request.Command = args[1:]
			err := run(command, args[0], &request)
			// mpirun reads the remote command's exit code, as it would from ssh.
			if exit, ok := errors.AsType[utilexec.ExitError](err); ok {
				os.Exit(exit.ExitStatus())
			}
			return err
		},
	}
	command.Flags().StringVarP(&request.Container, "container", "c", "", "The container in which to run the command.")
	command.Flags().BoolVarP(&request.Stdin, "stdin", "i", false, "Pass standard input on.")
	return command
}

func run(command *cobra.Command, pod string, request *corev1.PodExecOptions) error {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return fmt.Errorf("finding the namespace: %w", err)
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	url := core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(request, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
	if err != nil {
		return err
	}
	streams := remotecommand.StreamOptions{Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr()}
	if request.Stdin {
		streams.Stdin = command.InOrStdin()
	}
	if err := executor.StreamWithContext(command.Context(), streams); err != nil {
		return fmt.Errorf("running a command in pod %s: %w", pod, err)
	}
	return nil
}
