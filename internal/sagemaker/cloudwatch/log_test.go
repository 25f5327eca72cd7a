package cloudwatch

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// group is a log group in the emulator, read through the real SDK.
type group struct {
	*testing.T
	aws    *emulator.Emulator
	source Source
	// onLocate is called each time the source is located, with the number of earlier calls.
	onLocate func(n int)
}

func newGroup(t *testing.T) *group {
	aws := emulator.New(clock.RealClock{}, time.Second)
	listener := httptest.NewServer(aws)
	t.Cleanup(listener.Close)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
		"AWS_ENDPOINT_URL": listener.URL, "AWS_ENDPOINT_URL_CLOUDWATCH_LOGS": listener.URL,
	} {
		t.Setenv(name, value)
	}
	connector := &sagemaker.Connector{Options: sagemaker.Options{PollInterval: time.Second, CallTimeout: time.Minute, QPS: 1e6}}
	if err := connector.Complete(); err != nil {
		t.Fatal(err)
	}
	session, err := connector.Connect(t.Context(), "default", &v1.CommonSpec{Region: "us-west-2"})
	if err != nil {
		t.Fatal(err)
	}
	return &group{t, aws, Source{Session: session, Group: "group", Created: time.Now().Add(-time.Hour)}, func(int) {}}
}

func (g *group) add(at time.Time, texts ...string) {
	for _, text := range texts {
		g.aws.Log(emulator.DefaultAccount, "us-west-2", emulator.LogLine{Group: "group", Stream: "a/i-1", Text: text, Time: at})
	}
}

func (g *group) open(window logs.Window) (logs.Log, error) {
	located := 0
	return Open(g.Context(), window, time.Millisecond, func(context.Context) (*Source, error) {
		g.onLocate(located)
		located++
		return new(g.source), nil
	})
}

func (g *group) expect(window logs.Window, want ...string) {
	g.Helper()
	var text strings.Builder
	log, err := g.open(window)
	if err == nil {
		err = log(&text)
	}
	if got := strings.Fields(text.String()); err != nil || !slices.Equal(got, want) {
		g.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestTailIsExactAcrossPagesAndWithinAMillisecond(t *testing.T) {
	g := newGroup(t)
	g.expect(logs.Window{})
	g.expect(logs.Window{TailLines: new(int64(5))})
	var all []string
	for i := range 210 {
		all = append(all, fmt.Sprint(i))
		g.add(g.source.Created.Add(time.Duration(i/70)*10*time.Minute), all[i])
	}
	g.expect(logs.Window{}, all...)
	g.expect(logs.Window{SinceSeconds: new(int64(45 * 60))}, all[140:]...)
	for _, tail := range []int64{0, 1, 50, 69, 70, 71, 209, 210, 211, 1 << 62} {
		g.expect(logs.Window{TailLines: &tail}, all[210-min(tail, 210):]...)
	}
}

func TestFollowingRepeatsNoLineAndLosesNoneThatIsLate(t *testing.T) {
	g, now := newGroup(t), time.Now()
	g.add(now.Add(-10*time.Minute), "skipped", "old")
	g.onLocate = func(n int) {
		switch n {
		case 1:
			g.add(now, "first")
			g.add(now.Add(time.Hour), "wrong-clock")
		case 2:
			g.add(now, "same-millisecond")
			g.add(now.Add(-time.Minute), "late")
		case 3:
			g.add(now.Add(time.Millisecond), "last")
			g.source.Ended = now.Add(-time.Second)
		}
	}
	g.expect(logs.Window{Follow: true, TailLines: new(int64(1))}, "old", "first", "wrong-clock", "late", "same-millisecond", "last")
}

func TestRetryableErrorsAreRetried(t *testing.T) {
	g := newGroup(t)
	var all []string
	for i := range 60 {
		all = append(all, fmt.Sprint(i))
	}
	g.add(time.Now(), all...)
	faults := []*emulator.Error{emulator.Throttling, nil, nil, emulator.Outage, nil, emulator.Throttling}
	g.aws.Intercept(func(emulator.Call) (fault emulator.Fault) {
		if len(faults) > 0 {
			fault.Error, faults = faults[0], faults[1:]
		}
		return fault
	})
	g.expect(logs.Window{}, all...)
}

func TestDenialIsReportedBeforeAndAfterTheResponseHasBegun(t *testing.T) {
	g := newGroup(t)
	log, err := g.open(logs.Window{Follow: true})
	if err != nil {
		t.Fatal(err)
	}
	g.aws.Intercept(func(emulator.Call) emulator.Fault { return emulator.Fault{Error: emulator.Denial} })
	if err := log(io.Discard); sagemaker.ReasonOf(err) != sagemaker.Denied {
		t.Errorf("the open log ended with %v", err)
	}
	if _, err := g.open(logs.Window{}); !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), "FilterLogEvents: AccessDenied") {
		t.Errorf("opening gave %v", err)
	}
}
