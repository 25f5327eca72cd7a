package main

import (
	"bufio"
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/backup"
	"github.com/mlplane/mlplane/pkg/apiserver"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save every object of a running server to a file",
		Args:  cobra.ExactArgs(1),
	}
	keys := command.Flags().StringSlice("recipient", nil, "Public keys (age1...) to encrypt the file for. Without them it is plain JSON.")
	return withCluster(command, func(config *rest.Config, kinds []genericregistry.Kind, args []string) error {
		recipients, err := backup.ParseRecipients("--recipient", *keys)
		if err != nil {
			return err
		}
		file, err := renameio.NewPendingFile(args[0], renameio.WithTempDir(filepath.Dir(args[0])), renameio.WithPermissions(0o600))
		if err != nil {
			return err
		}
		defer func() { _ = file.Cleanup() }() // It only removes the temporary file.
		var summary backup.Summary
		write := func(out io.Writer) (err error) {
			summary, err = backup.Write(command.Context(), config, kinds, out)
			return err
		}
		buffered := bufio.NewWriter(file)
		if len(recipients) > 0 {
			err = backup.Pack(buffered, recipients, write)
		} else {
			err = write(buffered)
		}
		if err != nil {
			return err
		}
		if err := buffered.Flush(); err != nil {
			return err
		}
		if err := file.CloseAtomicallyReplace(); err != nil {
			return err
		}
		for _, kind := range summary.Skipped {
			command.Printf("Left out %s, which mlplane does not serve in this cluster.\n", kind)
		}
		// A placeholder is a stub with an object's name and no spec.
		for _, name := range summary.Placeholders {
			command.Printf("Warning: the backup holds only a placeholder for %s, which the store lacks or cannot decode. Keep your earlier backups.\n", name)
		}
		command.Printf("Saved %d object(s) to %s.\n", summary.Count-len(summary.Placeholders), args[0])
		return nil
	})
}

func backupKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup-key FILE",
		Short: "Write a new private key for backups to FILE, and print its public key for --backup-recipient",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			public, err := backup.GenerateKey(args[0])
			return printUnlessFailed(command, err, public)
		},
	}
}

func restoreCommand() *cobra.Command {
	var options apiserver.RestoreOptions
	command := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Write a backup into a store that no server is using",
		Long: "Write a backup into a store that no server is using.\n\n" +
			"BACKUP is a file, s3://BUCKET/KEY, or - for standard input. For a directory or an S3 prefix, its newest scheduled backup is used.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			kinds, err := offlineKinds()
			if err != nil {
				return err
			}
			return apiserver.Restore(command.Context(), &options, kinds, args[0], command.InOrStdin(), command.OutOrStdout())
		},
	}
	options.AddFlags(command.Flags())
	return command
}
