package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/memberdir"
	"github.com/mlplane/mlplane/internal/storage/replication"
)

// openBackend opens the store in the mode that the flags select.
func (o *Options) openBackend(ctx context.Context) (*backend, error) {
	if !o.replication.Enabled() {
		return o.storage.open(ctx, o.storage.startSingleMember)
	}
	return o.storage.open(ctx, o.startReplica)
}

func (o *Options) startReplica(ctx context.Context, b *backend) error {
	config, err := o.hostConfig()
	if err != nil {
		return err
	}
	hostClient, err := host.NewClient(config)
	if err != nil {
		return err
	}
	if err := host.EnsureNamespace(ctx, hostClient, o.namespace); err != nil {
		return err
	}
	if b.replica, err = replication.Start(ctx, replication.Config{
		Options: o.replication, Records: replication.RecordStore{Host: hostClient, Namespace: o.namespace},
		Dir: b.memberDir(), Quota: o.storage.quota.Value(), Prefix: b.options.StorageConfig.Prefix,
		CertificateDir: b.dataDir, CertificateLifetime: o.certificateLifetime, BindAddress: o.bindAddress,
	}); err != nil {
		return err
	}
	b.embedded = b.replica.Member()
	return nil
}

// withQuorumCheck rejects API requests on a replica that is cut off from the others.
// It also closes the connection, because kube-apiserver would otherwise keep using it after the replica has left the Service.
func (s *server) withQuorumCheck(next http.Handler) http.Handler {
	if s.backend.replica == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/apis") || !s.backend.replica.LacksQuorum() {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		writeError(w, r, apierrors.NewServiceUnavailable("this mlplane replica has no etcd quorum; see `mlplane members list`"), s.api.codecs)
	})
}

// ResetDataDir turns the etcd member in a data directory into a single-member store, which is marked as restored:
// the controllers at first only observe its objects.
func ResetDataDir(ctx context.Context, dataDir, prefix string) error {
	// lockDataDir would create a mistyped directory.
	if _, err := os.Stat(dataDir); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the data directory %s does not exist: check --data-dir", dataDir)
	}
	b := &backend{dataDir: dataDir}
	if err := b.lockDataDir(); err != nil {
		return err
	}
	defer b.close()
	// A corrupt write-ahead log is one of the reasons for a reset.
	if state, err := b.memberDir().Inspect(); err == nil && state == nil {
		return fmt.Errorf("there is no store in %s", b.dataDir)
	} else if err != nil && !errors.Is(err, memberdir.ErrCorrupt) {
		return err
	}
	return etcd.ForceNewCluster(ctx, b.memberDir(), "", prefix)
}
