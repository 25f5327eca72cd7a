package recovery_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// backupWithPlaceholder is a backup that was taken while the store lacked the job "lost".
// It has the job's placeholder: a stub without a spec, which kept the job's pods from being garbage collected.
const backupWithPlaceholder = `{"mlplaneBackup":1,"taken":"2026-01-01T00:00:00Z","objects":[{
	"apiVersion":"kubeflow.org/v2beta1","kind":"MPIJob",
	"metadata":{"namespace":"default","name":"lost","uid":"7653a63f-37bf-43e4-aa0b-81e440de8ed0","generation":1,
		"creationTimestamp":"2026-01-01T00:00:00Z","annotations":{"mlplane.io/placeholder":"the mlplane store lacks MPIJob default/lost"}},
	"spec":{"mpiReplicaSpecs":{}},
	"status":{"conditions":[{"type":"Ready","status":"False","reason":"MissingFromStore","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}]}`

func TestARestoredPlaceholderWithoutPodsIsReportedAndCanBeReleased(t *testing.T) {
	t.Parallel()
	server, _ := startWithAWS(t, nil)
	backup := filepath.Join(t.TempDir(), "backup")
	harness.Check(t, os.WriteFile(backup, []byte(backupWithPlaceholder), 0o600))
	server.Stop(t)
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, backup)
	server.Start(t)
	job := harness.MPIJob.Example(t, "default", "lost")
	awaitUnavailable(t, server.Access, job, "the mlplane store lacks")

	printed := harness.Mlplane(t, "backup", "--kubeconfig", server.Kubeconfig, backup)
	if err := harness.Missing(printed, "only a placeholder for MPIJob default/lost", "Saved 0 object(s)"); err != nil {
		t.Error(err)
	}

	harness.Mlplane(t, "recovery", "release", "mpijob/default/lost", "--kubeconfig", server.Kubeconfig)
	harness.Check(t, server.Gone(job))
	// `mlplane recovery` lists nothing more.
	awaitHolds(t, server.Access, nil)
}
