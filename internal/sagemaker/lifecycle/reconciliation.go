package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// ReadLag is the longest time that SageMaker's eventually consistent reads are assumed to lag behind its writes.
const ReadLag = 20 * time.Second

// RecordVersion is the current value of status.aws.version.
const RecordVersion = 1

// Reconciliation is the state of one reconcile of one object.
type Reconciliation struct {
	Dependencies
	AWS *sagemaker.Session
	// SaveStatus stores the status. It fails if the object has changed since the reconcile began.
	SaveStatus func(context.Context) error
	// Described is set once SageMaker has responded to a Describe call for the object's endpoint or job.
	Described bool
	// DriftCheckDue is true if this reconcile must also read the resources whose changes no List call shows, such as scaling policies.
	DriftCheckDue bool
	// Secrets is set by ReadSecrets.
	Secrets Secrets
	// RetryLaterErr is the retryable error that was passed to RetryLater, if any.
	RetryLaterErr error
	// Events are recorded when the reconcile ends.
	Events []Event

	object client.Object
	spec   *v1.CommonSpec
	status *v1.CommonStatus
	grant  sagemaker.Grant
	// clusterTag is the value of the tag mlplane.io/cluster, or "" if the cluster has no ID.
	clusterTag string
	// missingPermission is set by LookupDenied.
	missingPermission string
	// exists reports whether the object that an owner tag names still exists.
	exists func(context.Context, sagemaker.Owner) (bool, error)
}

// Event describes a change that a reconcile made in AWS, or warns about one.
type Event struct {
	Reason, Message string
	Warning         bool
}

// Now returns the current time, at the precision that a status stores.
func (r *Reconciliation) Now() *metav1.Time { return sagemaker.TimeOf(new(r.Clock.Now())) }

// ReadLagElapsed reports whether reads must by now show a write that was made at the given time, if it took effect.
func (r *Reconciliation) ReadLagElapsed(write *metav1.Time) bool {
	return write == nil || r.Clock.Since(write.Time) > ReadLag
}

// Eventf adds an Event.
func (r *Reconciliation) Eventf(reason, format string, args ...any) {
	r.Events = append(r.Events, Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// RetryLater is for the error of work that readiness does not depend on, such as deleting an unused model.
// It returns nil for a retryable error, and has the object requeued with backoff. It returns any other error as it is.
func (r *Reconciliation) RetryLater(err error) error {
	if sagemaker.ReasonOf(err) == "" || sagemaker.IsTerminal(err) {
		return err
	}
	r.RetryLaterErr = err
	return nil
}

// RecordAccount records the AWS account in the status. It must be called before the SaveStatus that precedes a write.
func (r *Reconciliation) RecordAccount() {
	if r.status.AWS == nil {
		identity, account := r.AWS.Identity()
		r.status.AWS = &v1.AWSRecord{Version: RecordVersion, Account: account, Identity: identity, TagKeys: tagKeys(r.spec), TagsDigest: tagsDigest(r.spec)}
	}
	r.recordTagKeys()
}

// Create sends the call that creates the job or the endpoint, after storing the time of the call.
// existed is true if the object has had a resource of this name before.
//
// The error has the reason Exists if the name may be taken by the object's own resource, and Conflict if it cannot be.
func (r *Reconciliation) Create(ctx context.Context, existed bool, send func([]types.Tag) error) error {
	r.RecordAccount()
	record := r.status.AWS
	existed = existed || record.LastCreateTime != nil
	earlier := record.LastCreateTime
	if r.ReadLagElapsed(earlier) {
		earlier = nil
	}
	record.LastCreateTime = r.Now()
	if r.clusterTags() != nil {
		record.Cluster = r.clusterTag
	}
	if err := r.SaveStatus(ctx); err != nil {
		return err
	}
	err := send(append(r.Tags(), r.clusterTags()...))
	if sagemaker.ReasonOf(err) == sagemaker.Exists && !existed {
		err = sagemaker.Errorf(sagemaker.Conflict, "%s (SageMaker ignores letter case in names); choose another name", err)
	}
	if err == nil || sagemaker.MayHaveSucceeded(err) || sagemaker.ReasonOf(err) == sagemaker.Exists {
		record.LastCreateTime = r.Now()
	} else {
		record.LastCreateTime = earlier
	}
	return err
}

// RecentlyCreated reports whether reads may not show the result of Create yet.
func (r *Reconciliation) RecentlyCreated() bool {
	return r.status.AWS != nil && !r.ReadLagElapsed(r.status.AWS.LastCreateTime)
}

// CheckExecutionRole applies --sagemaker-role-map again, as it may have changed since admission.
func (r *Reconciliation) CheckExecutionRole(role string) error {
	if err := r.grant.CheckExecutionRole(role); err != nil {
		return &sagemaker.Error{Reason: sagemaker.NotAllowed, Message: err.Error()}
	}
	return nil
}

// CheckAccount is called with an ARN that SageMaker returned. It fails if it is in another account than the recorded one.
func (r *Reconciliation) CheckAccount(arn string) error {
	r.Described = true
	r.AWS.ObserveARN(arn)
	if err := r.sameAccount(); err != nil {
		return err
	}
	if record := r.status.AWS; record != nil {
		identity, account := r.AWS.Identity()
		if record.Identity = identity; account != "" {
			record.Account = account
		}
	}
	return nil
}

// CheckNotFound is called after a "not found" response. It fails unless that came from the recorded account,
// because trusting a response from another account would duplicate or leak the resource.
func (r *Reconciliation) CheckNotFound() error {
	r.Described = true
	record := r.status.AWS
	if identity, account := r.AWS.Identity(); record != nil && record.Account != "" && account == "" && identity != record.Identity {
		return &sagemaker.Error{Reason: sagemaker.WrongAccount, Message: "the resource was not found, but the server's credentials have changed and may not belong to its account, " +
			record.Account + "; if they do, set AWS_ACCOUNT_ID for the server"}
	}
	return r.sameAccount()
}

func (r *Reconciliation) sameAccount() error {
	record := r.status.AWS
	if _, account := r.AWS.Identity(); record != nil && record.Account != "" && account != "" && account != record.Account {
		return &sagemaker.Error{Reason: sagemaker.WrongAccount, Message: fmt.Sprintf(
			"the resource is in AWS account %s, but this namespace now reaches account %s; restore its credentials", record.Account, account)}
	}
	return nil
}
