package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"k8s.io/apimachinery/pkg/api/resource"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/memberdir"
	"github.com/mlplane/mlplane/internal/storage/replication"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
)

const deleteCollectionWorkers = 8

// DefaultEtcdPrefix is the default of --etcd-prefix.
const DefaultEtcdPrefix = "/mlplane"

// StorageOptions configure where objects are stored.
type StorageOptions struct {
	dataDir string
	quota   resource.QuantityValue
	etcd    *genericoptions.EtcdOptions
}

// AddFlags registers the flags, and sets their defaults.
func (o *StorageOptions) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dataDir, "data-dir", "", "Directory for the embedded etcd and generated credentials (default ~/.mlplane).")
	o.quota.Quantity = resource.MustParse("2Gi")
	flags.Var(&o.quota, "store-quota", "Size of the embedded etcd at which writes are rejected.")
	o.etcd = genericoptions.NewEtcdOptions(storagebackend.NewDefaultConfig(DefaultEtcdPrefix, nil))
	o.etcd.DeleteCollectionWorkers = deleteCollectionWorkers
	borrowFlags(flags, o.etcd.AddFlags,
		"etcd-servers", "etcd-prefix", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "encryption-provider-config")
	flags.Lookup("etcd-servers").Usage = "URLs of an external etcd, which several replicas can share. Without them etcd is embedded."
}

// backend is an open etcd, and the lock on the data directory.
type backend struct {
	dataDir string
	options genericoptions.EtcdOptions
	lock    *fileutil.LockedFile
	// embedded is nil with an external etcd.
	embedded *etcd.Embedded
	// replica is nil without --etcd-peers. It owns embedded.
	replica *replication.Replica
	// records accesses the server's own keys, such as the store's ID and the locks.
	records   *etcd.Client
	kinds     []*genericregistry.Storage
	savedLogs *savedlogs.Store
}

// open locks the data directory and connects to etcd. Unless that is external, startMember must set the embedded member.
func (o *StorageOptions) open(ctx context.Context, startMember func(context.Context, *backend) error) (_ *backend, err error) {
	if o.quota.Cmp(resource.MustParse("1Mi")) < 0 {
		return nil, errors.New("--store-quota must be at least 1Mi")
	}
	b := &backend{dataDir: o.dataDir, options: *o.etcd}
	if err := b.lockDataDir(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if len(b.options.StorageConfig.Transport.ServerList) == 0 {
		if err := startMember(ctx, b); err != nil {
			return nil, err
		}
		b.options.StorageConfig.Transport = b.embedded.Transport()
	}
	if b.records, err = etcd.Connect(b.options.StorageConfig); err != nil {
		return nil, err
	}
	b.savedLogs = b.records.SavedLogs(o.quota.Value())
	return b, nil
}

func (o *StorageOptions) startSingleMember(ctx context.Context, b *backend) (err error) {
	b.embedded, err = etcd.StartEmbedded(ctx, string(b.memberDir()), o.quota.Value())
	return err
}

func (b *backend) memberDir() memberdir.Dir { return memberdir.Dir(filepath.Join(b.dataDir, "etcd")) }

// run maintains the embedded etcd until ctx is canceled.
func (b *backend) run(ctx context.Context) error {
	switch {
	case b.replica != nil:
		return b.replica.Run(ctx)
	case b.embedded != nil:
		return b.embedded.Run(ctx)
	}
	return nil
}

// databaseSize is 0 with an external etcd.
func (b *backend) databaseSize() int64 {
	if b.embedded == nil {
		return 0
	}
	return b.embedded.Size()
}

// lockDataDir takes a file lock, which the kernel releases when the process exits.
func (b *backend) lockDataDir() error {
	if b.dataDir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("--data-dir is needed: %w", err)
		}
		b.dataDir = filepath.Join(home, ".mlplane")
	}
	var err error
	if b.dataDir, err = filepath.Abs(b.dataDir); err != nil {
		return err
	}
	if err := os.MkdirAll(b.dataDir, 0o700); err != nil {
		return fmt.Errorf("creating the data directory: %w", err)
	}
	b.lock, err = fileutil.TryLockFile(filepath.Join(b.dataDir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return fmt.Errorf("the data directory %s is already in use by another mlplane process: stop that one, or give another --data-dir", b.dataDir)
	}
	return err
}

// openKinds applies the storage options to config, and opens each kind's storage.
func (b *backend) openKinds(config *genericserver.Config, api *api) error {
	if err := b.options.ApplyTo(config); err != nil {
		return fmt.Errorf("configuring storage: %w", err)
	}
	for _, kind := range api.kinds {
		options, err := config.RESTOptionsGetter.GetRESTOptions(kind.Describe().Resource(), nil)
		if err != nil {
			return err
		}
		if transformer := options.StorageConfig.Transformer; transformer != nil && kind.Describe().Resource() == kinds.MPIJob.Names.Resource() {
			b.savedLogs.Transformer = transformer
		}
		options.StorageConfig.Codec = genericregistry.ShareManagedFields(api.storageCodec(kind.Describe()))
		options.StorageConfig.EncodeVersioner = kind.Describe().Preferred().GroupVersion()
		if b.embedded != nil && b.options.EnableWatchCache {
			options.Decorator = b.embedded.OpenStorage
		}
		options.Decorator = etcd.WithWriteOutcomes(options.Decorator, b.embedded == nil)
		storage, err := kind.NewStorage(api.scheme, options)
		if err != nil {
			return err
		}
		b.kinds = append(b.kinds, storage)
	}
	return nil
}

func (b *backend) close() {
	for _, kind := range b.kinds {
		kind.Close()
	}
	if b.records != nil {
		b.records.Close()
	}
	if b.replica != nil {
		b.replica.Close()
	} else if b.embedded != nil {
		b.embedded.Close()
	}
	_ = b.lock.Close() // Nothing was written to it.
}
