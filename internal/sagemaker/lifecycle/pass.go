package lifecycle

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// ReadLag is how long SageMaker's reads are assumed to trail its writes, at most.
const ReadLag = 20 * time.Second

// Pass is one look at one object.
type Pass struct {
	AWS *sagemaker.Session
	// Checkpoint makes the status durable. It fails if the object has changed since the pass began.
	Checkpoint func(context.Context) error

	object client.Object
	spec   *v1.CommonSpec
	status *v1.CommonStatus
	grant  sagemaker.Grant
	clock  clock.PassiveClock
	// exists reports whether the object that a tag names is alive.
	exists func(context.Context, sagemaker.Owner) (bool, error)

	described bool
	notes     []note
}

type note struct{ reason, message string }

// Now returns the time as it will read back from a status.
func (p *Pass) Now() *metav1.Time { return sagemaker.TimeOf(new(p.clock.Now())) }

// Settled reports whether reads must by now show a write that was made at that time, if it took effect.
func (p *Pass) Settled(write *metav1.Time) bool {
	return write == nil || p.clock.Since(write.Time) > ReadLag
}

// Note records a change in SageMaker, for an Event.
func (p *Pass) Note(reason, format string, args ...any) {
	p.notes = append(p.notes, note{reason, fmt.Sprintf(format, args...)})
}

// Claim records the account. It precedes the checkpoint before any write to SageMaker.
func (p *Pass) Claim() {
	if p.status.AWS == nil {
		identity, account := p.AWS.Whoami()
		p.status.AWS = &v1.AWSRecord{Account: account, Identity: identity, TagKeys: tagKeys(p.spec), TagsDigest: tagsDigest(p.spec)}
	}
	p.expectTags()
}

// Create sends the call that creates the job or the endpoint, once the time of it is durable.
func (p *Pass) Create(ctx context.Context, send func() error) error {
	p.Claim()
	record := p.status.AWS
	earlier := record.LastCreateTime
	if p.Settled(earlier) {
		earlier = nil
	}
	record.LastCreateTime = p.Now()
	if err := p.Checkpoint(ctx); err != nil {
		return err
	}
	err := send()
	if err == nil || sagemaker.InDoubt(err) || sagemaker.FaultOf(err) == sagemaker.Exists {
		record.LastCreateTime = p.Now()
	} else {
		record.LastCreateTime = earlier
	}
	return err
}

// JustCreated reports whether reads may yet lack what Create asked for.
func (p *Pass) JustCreated() bool {
	return p.status.AWS != nil && !p.Settled(p.status.AWS.LastCreateTime)
}

// CheckExecutionRole applies the role map again, as it may have changed since admission.
func (p *Pass) CheckExecutionRole(role string) error {
	if err := p.grant.CheckExecutionRole(role); err != nil {
		return &sagemaker.Error{Fault: sagemaker.NotAllowed, Message: err.Error()}
	}
	return nil
}

// Found takes note of an ARN from SageMaker, and fails if it is in another account than the recorded one.
func (p *Pass) Found(arn string) error {
	p.described = true
	p.AWS.Saw(arn)
	if err := p.sameAccount(); err != nil {
		return err
	}
	if record := p.status.AWS; record != nil {
		identity, account := p.AWS.Whoami()
		if record.Identity = identity; account != "" {
			record.Account = account
		}
	}
	return nil
}

// NotFound fails unless the answer came from the recorded account. From another, believing it would mean a duplicate or a leak.
func (p *Pass) NotFound() error {
	p.described = true
	record := p.status.AWS
	if identity, account := p.AWS.Whoami(); record != nil && record.Account != "" && account == "" && identity != record.Identity {
		return &sagemaker.Error{Fault: sagemaker.WrongAccount, Message: "the resource was not found, but the server's credentials have changed and may not belong to its account, " +
			record.Account + "; if they do, set AWS_ACCOUNT_ID for the server"}
	}
	return p.sameAccount()
}

func (p *Pass) sameAccount() error {
	record := p.status.AWS
	if _, account := p.AWS.Whoami(); record != nil && record.Account != "" && account != "" && account != record.Account {
		return &sagemaker.Error{Fault: sagemaker.WrongAccount, Message: fmt.Sprintf(
			"the resource is in AWS account %s, but this namespace now reaches account %s; restore its credentials", record.Account, account)}
	}
	return nil
}
