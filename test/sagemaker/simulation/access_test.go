package simulation

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func roleMap(t *testing.T, grant string) string {
	return "--sagemaker-role-map=" + harness.Write(t, "roles.yaml", "namespaces:\n  default: "+grant)
}

func TestJobStartsOnceCredentialsAppear(t *testing.T) {
	w := newFixture(t)
	file := harness.Write(t, "credentials", "")
	w.setEnv("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE="+file)
	j := w.job()
	w.create(j)
	w.run(time.Minute)
	w.expect(j, "False", "NoCredentials", "no usable AWS credentials")
	equal(w, w.eventCount("Warning NoCredentials"), 1)

	w.check(os.WriteFile(file, []byte("[default]\naws_access_key_id = test\naws_secret_access_key = test\n"), 0o600))
	w.run(time.Minute)
	w.expect(j, "False", "InProgress")
}

func TestMappedRoleIsAssumedOnce(t *testing.T) {
	w := newFixture(t, roleMap(t, `{role: "arn:aws:iam::222222222222:role/team"}`))
	d, unlisted := w.createAndWaitReady(w.deployment("basic")), w.deployment("basic")
	unlisted.Namespace = "unlisted"
	w.create(unlisted)
	w.run(10 * time.Minute)
	equal(w, d.Status.AWS.Account, "222222222222")
	harness.Contains(t, d.Status.EndpointARN, ":222222222222:")
	equal(w, []int{w.applied("AssumeRole"), w.applied("GetCallerIdentity")}, []int{1, 0})
	w.expect(unlisted, "False", "NotAllowed", "--sagemaker-role-map")
}

func TestExecutionRolesAreCheckedAgainWhenUsed(t *testing.T) {
	w := newFixture(t, roleMap(t, `{executionRoles: ["arn:aws:iam::123456789012:role/team-*"]}`))
	d, j := w.deployment("basic"), w.job()
	w.create(d)
	w.create(j)
	equal(w, w.writesDuring(func() { w.run(time.Minute) }), nil)
	w.expect(d, "False", "NotAllowed", "role/sagemaker-execution")
	w.expect(j, "False", "NotAllowed", "role/sagemaker-execution")
}

func TestAnotherAccountCausesNoDuplicateAndNoLeak(t *testing.T) {
	for name, move := range map[string]func(*fixture){
		"by role map": func(w *fixture) { w.flags = []string{roleMap(t, `{role: "arn:aws:iam::222222222222:role/team"}`)} },
		"by key":      func(w *fixture) { w.setEnv("AWS_ACCESS_KEY_ID=key222222222222") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d, j := w.createAndWaitReady(w.deployment("basic")), w.job()
			w.create(j)
			w.run(30 * time.Second)
			move(w)
			w.restart()
			w.delete(j)
			equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
			w.expect(d, "False", "AccountChanged", emulator.DefaultAccount)
			w.expect(j, "False", "AccountChanged", emulator.DefaultAccount)

			w.flags = nil
			w.setEnv("AWS_ACCESS_KEY_ID=rotated")
			w.restart()
			w.run(2 * transitionTime)
			w.expect(d, "True", "InService")
			w.expectGone(j)
		})
	}
}

func TestOnlyAllowedEndpointsAreCalled(t *testing.T) {
	requests := make(chan string, 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests <- request.URL.Path
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	w := newFixture(t)
	j := w.job()
	j.Spec.SageMakerEndpoint = server.URL
	w.create(j)
	w.run(time.Second)
	w.expect(j, "False", "NotAllowed", "--sagemaker-allow-endpoints")
	equal(w, len(requests), 0)

	w.flags = []string{"--sagemaker-allow-endpoints=" + server.URL}
	w.restart()
	w.run(0)
	equal(w, len(requests), 1)
	equal(w, <-requests, "/")
}

func TestOutageOfSTSIsNotALackOfCredentials(t *testing.T) {
	w := newFixture(t, roleMap(t, `{role: "arn:aws:iam::222222222222:role/team"}`))
	d := w.createAndWaitReady(w.deployment("basic"))
	w.fail("AssumeRole", emulator.Outage)
	w.restart()
	w.run(time.Minute)
	w.expect(d, "True", "InService")

	w.fail("AssumeRole", emulator.Denial)
	w.run(time.Minute)
	w.expect(d, "False", "NoCredentials", "role/team")
}
