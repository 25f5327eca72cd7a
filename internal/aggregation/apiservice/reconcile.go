package apiservice

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/fence"
)

// reconcile checks the store, and then registers the API groups. It reports whether it should be repeated even without an event.
func (r *Registrar) reconcile(ctx context.Context, crds client.Reader) (again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	groups, err := Observe(ctx, r.Host, crds, genericregistry.NamesOf(r.Kinds))
	if err != nil {
		return false, err
	}
	// The pairing check compares the store's ID and revision with those that the host cluster has recorded.
	pairing, err := r.Pairing.Check(ctx, registrationOf(groups))
	if err != nil {
		return false, err
	}
	if pairing.Rejection != "" {
		// settled lets /readyz pass.
		r.settled.Store(true)
		return true, r.publishRejection(ctx, groups, pairing.Rejection)
	}
	r.rejection = ""
	// A group's fence rejects its requests with 503, and stops its controllers, until it is unblocked.
	_, uninstalling := pairing.Annotations[UninstallAnnotation]
	switch {
	case uninstalling:
		r.Fences.Each((*fence.Fence).BlockWrites, UninstallMessage(r.Namespace))
		err = r.publish(ctx, map[string]string{UninstallReport: "writes are rejected and the controllers have stopped"}, nil)
	case r.Target == nil:
		for _, groupFence := range r.Fences {
			groupFence.Unblock()
		}
	default:
		again, err = r.register(ctx, groups, pairing.StoreID)
	}
	if err == nil {
		r.settled.Store(true)
	}
	return again, err
}

// register adopts each group's CRDs (migrates their objects into the store), and writes its APIServices.
// A group that fails is reported, and does not affect the others.
func (r *Registrar) register(ctx context.Context, groups []Group, storeID string) (again bool, err error) {
	// Another replica may have added a CA, which we must not remove from the bundle.
	if err := errors.Join(r.Certificates.Refresh(ctx, time.Now()), r.ensureService(ctx)); err != nil {
		return false, err
	}
	// An adoption can take minutes, so the other groups are served first.
	for _, group := range groups {
		if !r.needsAdoption(group) {
			r.Fences[group.Name].Unblock()
		}
	}
	var errs []error
	var excludedGroups []string
	report := map[string]string{}
	for _, group := range groups {
		if err := r.markExcluded(ctx, &group); err != nil {
			errs = append(errs, err)
			continue
		}
		group, err := r.adoptIfDue(ctx, group, storeID)
		if err != nil {
			errs = append(errs, fmt.Errorf("adopting the CRDs of %s: %w", group.Name, err))
			r.reportFailedAdoption(group, err, report)
			continue
		}
		r.Fences[group.Name].Unblock()
		if group.Excluded {
			excludedGroups = append(excludedGroups, group.Name)
		}
		again = again || len(group.Obstacles) > 0 || group.Excluded && group.IsRegistered()
		for _, decision := range group.Decide() {
			report[decision.Name()] = decision.String()
			if err := r.apply(ctx, group, decision, storeID); err != nil {
				report[decision.Name()] = "failed: " + err.Error()
				errs = append(errs, fmt.Errorf("writing APIService %s: %w", decision.Name(), err))
			}
		}
	}
	err = errors.Join(append(errs, r.publish(ctx, report, excludedGroups))...)
	if !isRace(err) {
		r.settled.Store(true)
	}
	return again, err
}

// isRace reports whether another replica, or one of the host cluster's controllers, wrote an object first.
func isRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// registrationOf summarizes the groups for the pairing check.
func registrationOf(groups []Group) fence.Registration {
	var registration fence.Registration
	for _, group := range groups {
		if group.AwaitsAdoption() || group.IsBeingAdopted() {
			registration.CRDGroups = append(registration.CRDGroups, group.Name)
		}
		for _, service := range group.Services {
			if IsOurs(service) {
				registration.StoreID = service.Annotations[storeAnnotation]
			}
		}
	}
	return registration
}
