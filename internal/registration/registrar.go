// Package registration puts the server behind a host cluster, without hiding anyone's CRD
// and without ever showing the host a store that lacks its objects.
package registration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/mlplane/mlplane/internal/etcd"
	"github.com/mlplane/mlplane/internal/gate"
	"github.com/mlplane/mlplane/internal/pki"
	"github.com/mlplane/mlplane/internal/store"
)

// What we keep in the server's namespace.
const (
	// ServiceName is the Service through which the host reaches us.
	ServiceName = "mlplane"
	// PairingName is the ConfigMap that says which store the host is paired with.
	PairingName = "mlplane-store"
	// ReportName is the ConfigMap that says what is registered, and why not.
	ReportName = "mlplane-registration"
)

const (
	// AdoptedAnnotation on a CRD names the store that took its objects over.
	AdoptedAnnotation = "mlplane.io/adopted-by"

	storeAnnotation  = "mlplane.io/store"
	acceptAnnotation = "mlplane.io/accept-store"
	managedByLabel   = "app.kubernetes.io/managed-by"
	managedBy        = "mlplane"
)

const (
	tick = time.Second
	// recheckInterval is for a refusal, whose cause may go away without an event that we watch.
	recheckInterval = 10 * time.Second
	passTimeout     = 2 * time.Minute
)

// Config is what a Registrar works with.
type Config struct {
	HostConfig *rest.Config
	Host       client.Client
	Namespace  string
	// Target is nil if the server is only to be reached directly.
	Target       *Target
	Kinds        []*store.Storage
	Store        *etcd.Client
	Certificates *pki.Issuer
	Gate         *gate.Gate
}

// Registrar owns the APIServices and opens the gate. Every replica runs one; they come to the same result.
type Registrar struct {
	Config

	wake            chan struct{}
	settled         atomic.Bool
	recordedCreates int64
	reported        map[string]string
}

// New returns a Registrar that has yet to run.
func New(config Config) *Registrar {
	r := &Registrar{Config: config, wake: make(chan struct{}, 1)}
	config.Certificates.AddListener(r)
	return r
}

// Enqueue asks for another pass.
func (r *Registrar) Enqueue() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Settled reports whether a pass has come to a verdict, for or against serving.
func (r *Registrar) Settled() bool { return r.settled.Load() }

// Run works until ctx ends.
func (r *Registrar) Run(ctx context.Context) error {
	crds, err := r.watchHost(ctx)
	if err != nil {
		return err
	}
	ticks := time.Tick(tick)
	var due time.Time // Zero when only an event calls for another pass.
	for r.Enqueue(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-r.wake:
		case now := <-ticks:
			if overdue := !due.IsZero() && now.After(due); !overdue && r.creates() == r.recordedCreates {
				continue
			}
		}
		switch again, err := r.pass(ctx, crds); {
		case err != nil && ctx.Err() == nil:
			klog.ErrorS(err, "Registration failed; trying again")
			due = time.Now()
		case again:
			due = time.Now().Add(recheckInterval)
		default:
			due = time.Time{}
		}
	}
}

// pass reports whether it should be repeated even without an event.
func (r *Registrar) pass(ctx context.Context, crds client.Reader) (again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	groups, err := Observe(ctx, r.Host, crds, store.NamesOf(r.Kinds))
	if err != nil {
		return false, err
	}
	storeID, refusal, err := r.pair(ctx, groups)
	if err != nil {
		return false, err
	}
	if refusal != "" {
		// The APIServices are left alone: they may belong to the server that has the right store.
		if refusal != r.Gate.Reason() {
			klog.ErrorS(errors.New(refusal), "Answering 503 and pausing the controllers")
		}
		r.Gate.Close(refusal)
		r.recordedCreates = r.creates()
		r.settled.Store(true)
		return true, nil
	}
	r.Gate.Open()
	if r.Target != nil {
		err = r.register(ctx, groups, storeID)
	}
	if err == nil {
		r.settled.Store(true)
	}
	return false, err
}

func (r *Registrar) register(ctx context.Context, groups []Group, storeID string) error {
	// Another replica may have added an authority, which we must not take out of the bundle.
	if err := errors.Join(r.Certificates.Refresh(ctx, time.Now()), r.ensureService(ctx)); err != nil {
		return err
	}
	var errs []error
	report := map[string]string{}
	for _, group := range groups {
		for _, verdict := range group.Plan() {
			report[verdict.Name()] = verdict.String()
			if err := r.carryOut(ctx, group, verdict, storeID); err != nil {
				report[verdict.Name()] = "failed: " + err.Error()
				errs = append(errs, fmt.Errorf("writing APIService %s: %w", verdict.Name(), err))
			}
		}
	}
	return errors.Join(append(errs, r.publish(ctx, report))...)
}

func (r *Registrar) publish(ctx context.Context, report map[string]string) error {
	for name, state := range report {
		if r.reported[name] != state {
			klog.InfoS("Registration", "apiService", name, "state", state)
		}
	}
	r.reported = report
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: ReportName}}
	if _, err := controllerutil.CreateOrUpdate(ctx, r.Host, record, func() error {
		record.Data = maps.Clone(report)
		return nil
	}); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", ReportName, err)
	}
	return nil
}
