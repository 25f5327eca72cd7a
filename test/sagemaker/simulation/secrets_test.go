package simulation

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

func tokenFrom(secret string) []v1.KeyValuePair {
	return []v1.KeyValuePair{{Name: "TOKEN", ValueFrom: &v1.ValueSource{SecretKeyRef: &v1.SecretKeySelector{Name: secret, Key: "token"}}}}
}

// setToken writes the Secret hub, which gets a new resource version even if the value is the same.
func (w *fixture) setToken(value string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hub"}, Data: map[string][]byte{"token": []byte(value)}}
	w.check(client.IgnoreAlreadyExists(w.host.Create(ctx, secret.DeepCopy())))
	w.check(w.host.Update(ctx, secret))
}

func (w *fixture) deploymentWithToken() *deployment {
	d := w.deployment("basic")
	d.Spec.EndpointName, d.Spec.Models[0].Containers[0].Environment = "churn", tokenFrom("hub")
	return d
}

func (w *fixture) expectSecrets(d *deployment, status metav1.ConditionStatus, served string) {
	w.t.Helper()
	w.expect(d, "True", "InService")
	w.expectResources(1, 1, 1)
	equal(w, []any{condition.Find(d.Status.Conditions, v1.ConditionSecretsCurrent).Status, w.aws.Resources().Models[0].PrimaryContainer.Environment["TOKEN"]}, []any{status, served})
}

func TestChangedSecretIsReportedAndRolledOutOnRequest(t *testing.T) {
	w := newFixture(t).withHost()
	d := w.deploymentWithToken()
	w.create(d)
	equal(w, w.writesDuring(func() { w.run(time.Minute) }), nil)
	w.expect(d, "False", "WaitingForSecret", "hub")
	w.setToken("first")
	w.run(2 * transitionTime)
	w.expectSecrets(d, "True", "first")

	// With several endpoints, the poller does not describe each one on every poll.
	other := w.createAndWaitReady(w.deployment("serverless"))
	for _, c := range []struct {
		value   string
		current metav1.ConditionStatus
	}{{"first", "True"}, {"second", "False"}, {"first", "True"}, {"third", "False"}} {
		w.setToken(c.value)
		equal(w, w.writesDuring(func() { w.run(25 * time.Second) }), nil)
		w.expect(d, "True", "InService")
		equal(w, condition.Find(d.Status.Conditions, v1.ConditionSecretsCurrent).Status, c.current)
	}
	w.delete(other)
	w.run(2 * transitionTime)

	w.edit(d, func() { d.Spec.Redeploy = "now" })
	w.run(2 * transitionTime)
	w.expectSecrets(d, "True", "third")

	w.check(w.host.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hub"}}))
	w.run(time.Minute)
	w.expectSecrets(d, "Unknown", "third")
}

// If two values lead to the same objects, plans and Events, then those hold neither a value nor any digest of one.
func TestNothingStoredOrShownDependsOnASecretsValue(t *testing.T) {
	observe := func(token string) string {
		w := newFixture(t).withHost()
		w.setToken(token)
		d, successor, j := w.deploymentWithToken(), w.deploymentWithToken(), w.job()
		d.Spec.DeletionPolicy, j.Spec.TrainingJobDefinition.Environment = v1.DeletionPolicyRetain, tokenFrom("hub")
		w.fail("Create", &emulator.Error{Status: 400, Code: "ValidationException", Message: "Value '{TOKEN=" + token + "}' failed to satisfy constraint"})
		w.create(d)
		w.create(j)
		w.run(time.Minute)
		w.expect(d, "False", "RequestRefused", "TOKEN=***")
		shown := []any{d.DeepCopy(), w.plan(d)}

		w.aws.Intercept(nil)
		w.run(4 * transitionTime)
		w.expect(j, "True", "Completed")
		equal(w, w.aws.Resources().Jobs[0].TrainingJobDefinition.Environment["TOKEN"], token)
		w.expectSecrets(d, "True", token)
		shown = append(shown, j, d.DeepCopy())

		w.delete(d)
		w.run(0)
		successor.Spec.AdoptExisting = new(true)
		equal(w, withoutTagging(w.writesDuring(func() { w.createAndWaitReady(successor) })), nil)
		w.expectSecrets(successor, "True", token)
		for shown = append(shown, successor); len(w.events.Events) > 0; {
			shown = append(shown, <-w.events.Events)
		}
		text, err := json.MarshalIndent(shown, "", " ")
		w.check(err)
		return string(text)
	}
	equal(&fixture{t: t}, strings.Split(observe("first-token"), "\n"), strings.Split(observe("another-token"), "\n"))
}

func TestOversizedSecretIsNotSent(t *testing.T) {
	w := newFixture(t).withHost()
	w.setToken(strings.Repeat("x", 1025))
	d := w.deploymentWithToken()
	w.create(d)
	equal(w, w.writesDuring(func() { w.run(time.Minute) }), nil)
	w.expect(d, "False", "InvalidSecret", "key token of Secret hub", "1024")
}

func TestSecretsCurrentReflectsTheLiveModelsAfterAFailedRollout(t *testing.T) {
	for name, c := range map[string]struct {
		environment []v1.KeyValuePair
		// want is the condition after the failure, after a rotation, and after the first value is back.
		want []metav1.ConditionStatus
	}{
		"same variable":    {tokenFrom("hub"), []metav1.ConditionStatus{"True", "False", "True"}},
		"variable renamed": {[]v1.KeyValuePair{{Name: "KEY", ValueFrom: tokenFrom("hub")[0].ValueFrom}}, []metav1.ConditionStatus{"True", "Unknown", "Unknown"}},
		"variable removed": {nil, []metav1.ConditionStatus{"Unknown", "Unknown", "Unknown"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withHost()
			w.setToken("first")
			d := w.createAndWaitReady(w.deploymentWithToken())
			w.edit(d, func() {
				container := &d.Spec.Models[0].Containers[0]
				container.Image, container.Environment = brokenImage, c.environment
			})
			var got []metav1.ConditionStatus
			for _, value := range []string{"", "second", "first"} {
				if value != "" {
					w.setToken(value)
				}
				w.run(4 * transitionTime)
				w.expect(d, "False", "RolloutFailed")
				if current := condition.Find(d.Status.Conditions, v1.ConditionSecretsCurrent); current != nil {
					got = append(got, current.Status)
				}
			}
			equal(w, got, c.want)
		})
	}
}

func TestRotatedSecretStaysOutdatedUntilARolloutSucceeds(t *testing.T) {
	w := newFixture(t).withHost()
	w.setToken("first")
	d := w.createAndWaitReady(w.deploymentWithToken())
	w.setToken("second")
	w.setImage(d, brokenImage)
	w.run(4 * transitionTime)
	w.expect(d, "False", "RolloutFailed")
	equal(w, condition.Find(d.Status.Conditions, v1.ConditionSecretsCurrent).Status, "False")
	w.setImage(d, newImage)
	w.run(4 * transitionTime)
	w.expectSecrets(d, "True", "second")
}

// secretChanges are what can happen to a Secret after SageMaker has received its value.
var secretChanges = map[string]func(*fixture){
	"unchanged": func(*fixture) {},
	"rotated":   func(w *fixture) { w.setToken("rotated") },
	"deleted": func(w *fixture) {
		w.check(w.host.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hub"}}))
	},
}

// expectHidden checks that a value is in no Event, and in none of the things shown.
func (w *fixture) expectHidden(value string, shown ...any) {
	w.t.Helper()
	for len(w.events.Events) > 0 {
		shown = append(shown, <-w.events.Events)
	}
	for _, item := range shown {
		text, err := json.Marshal(item)
		w.check(err)
		if strings.Contains(string(text), value) {
			w.t.Errorf("%s is shown in a %T", value, item)
		}
	}
}

func TestFailureReasonsOfAJobHideSecrets(t *testing.T) {
	for name, change := range secretChanges {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withHost()
			w.setToken("hunter2")
			j := w.job()
			j.Spec.TrainingJobDefinition.Environment, j.Spec.TrainingJobDefinition.AlgorithmSpecification.TrainingImage = tokenFrom("hub"), brokenImage
			w.create(j)
			w.run(time.Second)
			change(w)
			w.run(3 * transitionTime)
			w.refresh(j)
			trialReason := func() string {
				board, err := tuning.NewLeaderboards(w.connector).Page(ctx, j, &v1.LeaderboardOptions{})
				w.check(err)
				w.expectHidden("hunter2", j, board)
				return board.Trials[0].FailureReason
			}
			equal(w, trialReason(), "AlgorithmError: the container exited with 1 Environment: map[TOKEN:***]")
			w.expect(j, "False", "Failed", "TOKEN:***")

			w.fail("DescribeHyperParameterTuningJob", emulator.Denial)
			equal(w, trialReason(), "SageMaker's reason is withheld, because it may quote a Secret: DescribeHyperParameterTuningJob failed with AccessDenied")
		})
	}
}

func TestFailureReasonOfAnEndpointHidesSecrets(t *testing.T) {
	for name, change := range secretChanges {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withHost()
			w.setToken("hunter2")
			d := w.createAndWaitReady(w.deploymentWithToken())
			w.aws.FailDeployments(1, "bad token hunter2")
			w.setImage(d, newImage)
			w.run(time.Second)
			change(w)
			w.run(2 * transitionTime)
			plan := w.plan(d)
			w.expectHidden("hunter2", d, plan)
			equal(w, d.Status.FailureReason, "bad token ***")
		})
	}
}

func TestFailureReasonHidesSecretsThatCannotBeIdentified(t *testing.T) {
	for want, forget := range map[string]func(*fixture, *deployment){
		"DescribeModel failed with AccessDenied": func(w *fixture, _ *deployment) { w.fail("DescribeModel", emulator.Denial) },
		"bad token ***": func(w *fixture, d *deployment) {
			w.edit(d, func() { d.Spec.Models[0].Containers[0].Environment = nil })
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newFixture(t).withHost()
			w.setToken("hunter2")
			d := w.deploymentWithToken()
			w.aws.FailDeployments(1, "bad token hunter2")
			w.create(d)
			w.run(time.Second)
			forget(w, d)
			shown := false
			w.afterReconcile = func() {
				w.refresh(d)
				w.expectHidden("hunter2", d)
				shown = shown || strings.HasSuffix(d.Status.FailureReason, want)
			}
			w.run(2 * transitionTime)
			equal(w, shown, true)
		})
	}
}

// An endpoint keeps the reason of a failed rollout after the model that had the value is deleted.
func TestFailureReasonThatOutlivesItsModelHidesSecrets(t *testing.T) {
	observe := func(token string) string {
		w := newFixture(t).withHost()
		w.setToken(token)
		d := w.createAndWaitReady(w.deployment("basic"))
		original := d.Spec.Models[0].Containers[0].Environment
		w.aws.FailDeployments(1, "bad token "+token)
		w.edit(d, func() { d.Spec.Models[0].Containers[0].Environment = tokenFrom("hub") })
		w.run(2 * transitionTime)
		w.edit(d, func() { d.Spec.Models[0].Containers[0].Environment = original })
		w.run(10 * time.Minute)
		w.expectResources(1, 1, 1)
		w.refresh(d)
		w.expectHidden(token, d)

		w.setImage(d, newImage)
		w.run(0)
		w.refresh(d)
		// This is a digest of the endpoint before the rollout, with its failure reason.
		return d.Status.Rollout.Baseline
	}
	equal(&fixture{t: t}, observe("hunter2"), observe("hunter3"))
}
