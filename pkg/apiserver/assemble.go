package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericserver "k8s.io/apiserver/pkg/server"
	genericfilters "k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	controllermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/certs"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/fence"
	"github.com/mlplane/mlplane/internal/storage/recovery"
)

const (
	// watchDrainPeriod bounds how long open watches delay a shutdown.
	watchDrainPeriod = 2 * time.Second
	servicePort      = 443
)

// Kinds returns the kinds to serve.
type Kinds func(genericregistry.Environment) ([]genericregistry.Kind, error)

// server holds the components of one replica.
type server struct {
	options *Options
	backend *backend
	storeID string
	// host and registrar are nil when the server is standalone.
	host      *hostCluster
	registrar *apiservice.Registrar

	api     *api
	issuer  *certs.Issuer
	files   *clientFiles
	port    int32
	generic *genericserver.GenericAPIServer

	// fences make an API group respond with 503 and stop its controllers, as when etcd holds another cluster's data.
	fences fence.Set
	// holds lists the objects that the controllers only observe after a restore.
	holds *recovery.Holds
	// monitor detects that an external etcd was emptied or replaced. It is nil with an embedded etcd.
	monitor *fence.Monitor
	// runningGroups counts the API groups whose controllers run on this replica.
	runningGroups atomic.Int32
}

func (s *server) assemble(ctx context.Context, kinds Kinds) error {
	authorize, err := s.defineAPI(kinds)
	if err != nil {
		return err
	}
	config := s.api.newConfig()
	config.Authorization.Authorizer = authorize
	if err := s.listen(ctx, config); err != nil {
		return err
	}
	var hostInformers informers.SharedInformerFactory
	if s.host == nil {
		// Without a garbage collector, nothing would remove the finalizers of foreground and orphan deletion.
		s.backend.options.EnableGarbageCollection = false
		err = s.options.authenticateLocally(config, s.issuer)
	} else {
		hostInformers = s.host.informers
		err = s.options.delegate(config, s.host)
	}
	if err != nil {
		return err
	}
	if err := s.options.audit.ApplyTo(config); err != nil {
		return err
	}
	if err := s.backend.openKinds(config, s.api); err != nil {
		return err
	}
	s.prepareFences()
	s.handleRequests(config)
	if s.host != nil {
		s.prepareRegistration(config)
	} else if err := s.recoverStandalone(ctx); err != nil {
		return err
	}
	if s.generic, err = config.Complete(hostInformers).New("mlplane", genericserver.NewEmptyDelegate()); err != nil {
		return err
	}
	routes := s.generic.Handler.NonGoRestfulMux
	routes.Handle("/metrics/controllers", promhttp.HandlerFor(controllermetrics.Registry, promhttp.HandlerOpts{}))
	if s.host == nil {
		routes.UnlistedHandlePrefix("/api/v1/namespaces/", http.HandlerFunc(anyNamespace))
	}
	return s.api.install(s.generic, s.backend.kinds)
}

// defineAPI connects to the host cluster, if there is one, and builds the kinds.
func (s *server) defineAPI(kinds Kinds) (authorizer.Authorizer, error) {
	hostConfig, err := s.options.hostConfig()
	if err != nil {
		return nil, err
	}
	env := genericregistry.Environment{Host: hostConfig, Loopback: s.loopback, DataDir: s.backend.dataDir, SavedLogs: s.backend.savedLogs}
	var authorize authorizer.Authorizer = authorizer.AuthorizerFunc(authorizeLocally)
	if hostConfig != nil {
		if s.host, err = connectHost(hostConfig); err != nil {
			return nil, err
		}
		if authorize, err = s.host.authorizer(); err != nil {
			return nil, err
		}
		if env.HasPodPolicies, err = watchPodPolicies(s.host.clientset, s.host.informers); err != nil {
			return nil, fmt.Errorf("discovering the admission API: %w", err)
		}
	}
	env.Authorizer = authorize
	served, err := kinds(env)
	if err != nil {
		return nil, err
	}
	s.api, err = newAPI(served)
	return authorize, err
}

func (s *server) loopback() *rest.Config { return withClientDefaults(s.generic.LoopbackClientConfig) }

func (s *server) handleRequests(config *genericserver.Config) {
	// "log" is one of the few subresources that kube-apiserver also exempts from its request timeout.
	config.LongRunningFunc = genericfilters.BasicLongRunningRequestCheck(sets.NewString("watch"), sets.NewString("log"))
	config.ShutdownDelayDuration = s.options.shutdownDelay
	config.ShutdownWatchTerminationGracePeriod = watchDrainPeriod
	config.ShutdownSendRetryAfter = true
	config.BuildHandlerChainFunc = func(handler http.Handler, c *genericserver.Config) http.Handler {
		handler = compressLists(genericregistry.MarkJSONTables(withUTF8Body(s.api.withBodyChecks(handler, c.MaxRequestBodyBytes))))
		handler = s.withFences(s.holds.Filter(handler, s.api.codecs))
		handler = markLoopbackRequests(genericserver.DefaultBuildHandlerChain(s.withQuorumCheck(handler), c), c.LoopbackClientConfig.BearerToken)
		if s.host != nil {
			handler = s.host.proxy.mark(handler)
		}
		return handler
	}
}

func (s *server) prepareRegistration(config *genericserver.Config) {
	var target *apiservice.Target
	switch {
	case s.options.inCluster:
		target = &apiservice.Target{Port: servicePort}
	case s.options.registerHost != "":
		target = &apiservice.Target{ExternalName: s.options.registerHost, Port: s.port}
	}
	s.registrar = apiservice.New(apiservice.Config{
		HostConfig: s.host.config, Host: s.host.client, Namespace: s.options.namespace, Target: target,
		Kinds: s.backend.kinds, Store: s.backend.records, Certificates: s.issuer, Fences: s.fences,
		// Checks that the store is the one that the host cluster has recorded.
		Pairing: &fence.Pairing{
			Host: s.host.client, Namespace: s.options.namespace, Store: s.backend.records, Kinds: s.backend.kinds,
			Fences: s.fences, Holds: s.holds, Monitor: s.monitor,
		},
		Adopt: s.options.adoptCRDs, BackupDir: filepath.Join(s.backend.dataDir, "adopted"),
		Selection: s.options.Selection,
	})
	// A server that responds with 503 is still ready. Otherwise its Service would have no endpoints, and clients could not see the reason.
	config.AddReadyzChecks(healthz.NamedCheck("registration", func(*http.Request) error {
		if !s.registrar.Settled() {
			return errors.New("the first registration has not finished")
		}
		return nil
	}))
}
