package apiserver

import (
	"context"
	"io"
	"path/filepath"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/backup"
	"github.com/mlplane/mlplane/internal/storage/fence"
)

func (s *server) newBackupScheduler(ctx context.Context) (*backup.Scheduler, error) {
	key, err := s.options.storage.backupKey(ctx, s.api.kinds)
	if err != nil {
		return nil, err
	}
	return s.options.backups.NewScheduler(ctx, filepath.Join(s.backend.dataDir, "backups"), backup.Source{
		Key: key, Write: s.writeBackup, WithLock: s.backend.records.WithLock, DatabaseSize: s.backend.databaseSize,
		StoreID: func(ctx context.Context) (string, error) {
			// No backup is taken while every API group is fenced (responds with 503), since the store may be the wrong one.
			if s.fences.Count(func(f *fence.Fence) bool { return f.Reason(false) == "" }) == 0 {
				return "", nil
			}
			identity, _, err := s.backend.records.Identity(ctx)
			return identity.ID, err
		},
	})
}

// writeBackup leaves out an unavailable kind that has no stored objects, so that one group's CRD migration does not stop all backups.
// An unavailable kind that has objects fails the backup, which would otherwise be incomplete.
func (s *server) writeBackup(ctx context.Context, out io.Writer) (int, error) {
	var kinds []genericregistry.Kind
	for _, kind := range s.backend.kinds {
		if s.fences[kind.Describe().Group].Reason(true) != "" {
			stored, err := kind.Stored(ctx)
			if err != nil {
				return 0, err
			}
			if len(stored) == 0 {
				continue
			}
		}
		kinds = append(kinds, kind)
	}
	summary, err := backup.Write(ctx, s.loopback(), kinds, out)
	return summary.Count, err
}

// backupKey returns nil without --encryption-provider-config.
func (o *StorageOptions) backupKey(ctx context.Context, kinds []genericregistry.Kind) (*backup.StoreKey, error) {
	if o.etcd.EncryptionProviderConfigFilepath == "" {
		return nil, nil
	}
	return backup.LoadStoreKey(ctx, o.etcd.EncryptionProviderConfigFilepath, genericregistry.NamesOf(kinds))
}
