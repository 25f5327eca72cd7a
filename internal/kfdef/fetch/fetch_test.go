package fetch

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssigner "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
	"github.com/mlplane/mlplane/test/harness"
)

type secret = map[string]string

var archive = treetest.Files{"a": "a"}.Archive("top/")

type fixture struct {
	*Fetcher
	t *testing.T
}

// newFixture allows the given URLs' hosts and ports, and directories.
func newFixture(t *testing.T, allowed ...string) fixture {
	for i, entry := range allowed {
		if _, host, isURL := strings.Cut(entry, "://"); isURL {
			allowed[i] = host
		}
	}
	list, err := allow.Parse(allowed)
	harness.Check(t, err)
	cache, err := NewCache(t.TempDir(), 1<<30)
	harness.Check(t, err)
	f := New(list, cache)
	f.proxy = http.ProxyURL(nil)
	return fixture{f, t}
}

func (f fixture) try(uri string, keys secret) (Copy, error) {
	parsed, err := source.Parse(uri)
	harness.Check(f.t, err)
	data := map[string][]byte{}
	for key, value := range keys {
		data[key] = []byte(value)
	}
	return f.Fetch(f.t.Context(), Request{URI: parsed, Secret: data})
}

func (f fixture) get(uri string, keys secret) Copy {
	f.t.Helper()
	fetched, err := f.try(uri, keys)
	harness.Check(f.t, err)
	return fetched
}

func (f fixture) fails(uri string, keys secret, parts ...string) {
	f.t.Helper()
	_, err := f.try(uri, keys)
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		f.t.Fatalf("%s: %v", uri, err)
	}
	harness.Contains(f.t, err.Error(), parts...)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveArchive(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(archive))
}

func TestAnAddressThatIsNotAllowedIsNeverReached(t *testing.T) {
	closed := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it was asked for %s", r.URL) })
	open := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, closed+r.URL.Path, http.StatusFound) })
	f := newFixture(t, open)
	for _, base := range []string{closed, strings.Replace(closed, "127.0.0.1", "localhost", 1), open} {
		for _, getter := range []string{"", "git::", "s3::"} {
			if _, err := f.try(getter+base+"/o/r", nil); !errors.As(err, new(*allow.NotAllowedError)) {
				t.Errorf("%s%s: %v", getter, base, err)
			}
		}
	}
}

func TestAProxyDoesNotBypassTheAllowList(t *testing.T) {
	var asked []string
	proxy, err := url.Parse(serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.URL.String())
		serveArchive(w, r)
	}))
	harness.Check(t, err)
	f := newFixture(t, "manifests.test")
	f.proxy = http.ProxyURL(proxy)
	f.get("http://manifests.test/r.tgz", nil)
	f.fails(proxy.String()+"/r.tgz", nil, "--source-allow")
	if fmt.Sprint(asked) != "[http://manifests.test/r.tgz]" {
		t.Errorf("the proxy was asked for %s", asked)
	}
}

func TestCredentialsGoToTheirOwnHostOnly(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Referer() != "" {
			t.Errorf("another host got %v", r.Header)
		}
		serveArchive(w, r)
	})
	var got string
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.Header.Get("Authorization")
		http.Redirect(w, r, elsewhere, http.StatusFound)
	})
	f := newFixture(t, origin, elsewhere)
	for want, keys := range map[string]secret{"Bearer t": {"bearerToken": "t\n"}, "Basic dTpw": {"username": "u", "password": "p"}, "Basic czNjcmV0Og==": nil} {
		if f.get(strings.Replace(origin, "://", "://s3cret@", 1)+"/r?token=s3cret", keys); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACachedDownloadStillNeedsCredentials(t *testing.T) {
	var conditional []bool
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conditional = append(conditional, r.Header.Get("If-Modified-Since") != "")
		if r.Header.Get("Authorization") != "Bearer t" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serveArchive(w, r)
	})
	f := newFixture(t, server)
	first, second := f.get(server, secret{"bearerToken": "t"}), f.get(server, secret{"bearerToken": "t"})
	f.fails(server, nil, "401 Unauthorized")
	if first != second || fmt.Sprint(conditional) != "[false true false]" {
		t.Errorf("%v, %v, %v", first, second, conditional)
	}
}

func TestPrivateCA(t *testing.T) {
	plain := serve(t, serveArchive)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/downgrade" {
			http.Redirect(w, r, plain, http.StatusFound)
			return
		}
		serveArchive(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	f, ca := newFixture(t, server.URL, plain), secret{"ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	f.fails(server.URL+"/r?token=s3cret", nil, "unknown authority", "ca.crt")
	f.fails(server.URL, secret{"ca.crt": "s3cret"}, "no PEM certificate")
	f.fails(server.URL+"/downgrade", ca, "redirects from HTTPS")
	f.get(server.URL, ca)
}

func TestARejectedDownloadIsNotCached(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/announced":
			w.Header().Set("Content-Length", fmt.Sprint(maxDownloadBytes+1))
		case "/endless":
			for block := make([]byte, 1<<20); ; {
				if _, err := w.Write(block); err != nil {
					return
				}
			}
		case "/short":
			_, _ = w.Write(archive[:len(archive)-4])
		default:
			serveArchive(w, r)
		}
	})
	f := newFixture(t, server)
	f.fails(server+"/announced", nil, "larger than the limit of 100 MiB")
	f.fails(server+"/endless", nil, "larger than the limit of 100 MiB")
	f.fails(server+"/short", nil, "unexpected EOF")
	f.fails(server+"/r?checksum=md5:"+strings.Repeat("0", 32), nil, "its checksum is md5:")
	if kept, _ := filepath.Glob(filepath.Join(f.complete, "..", "*", "*")); len(kept) > 0 {
		t.Errorf("kept %s", kept)
	}
	sum := fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
	if fetched := f.get(server+"/r?checksum="+sum, nil); fetched.Digest != sum {
		t.Errorf("digest %s", fetched.Digest)
	}
}

func TestTheCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	cache, err := NewCache(t.TempDir(), 2)
	harness.Check(t, err)
	put := func(content string, age time.Duration) Copy {
		stored, err := cache.store(strings.NewReader(content), File, "")
		harness.Check(t, err)
		harness.Check(t, os.Chtimes(cache.Path(stored), time.Time{}, time.Now().Add(-age)))
		return stored
	}
	used, idle := put("a", 2*time.Hour), put("b", time.Hour)
	cache.Has(used)
	if newest := put("c", 0); !cache.Has(newest) || !cache.Has(used) || cache.Has(idle) {
		t.Error("the wrong copy was dropped")
	}
}

func TestLocalSourcesStayInAllowedDirectories(t *testing.T) {
	dir := t.TempDir()
	treetest.Files{"in/r.tgz": string(archive), "in/tree/a": "a", "in/tree/.git/big": "history", "in/link": "-> ../out", "out/r.tgz": string(archive)}.Write(t, dir)
	f := newFixture(t, dir+"/in")
	if f.get("file://"+dir+"/in/r.tgz", nil).Format != Archive {
		t.Error("the archive was not taken for one")
	}
	if packed := harness.Read(t, f.Path(f.get(dir+"/in/tree", nil))); !strings.Contains(packed, "ustar") || strings.Contains(packed, "history") {
		t.Errorf("the directory was packed as %q", packed)
	}
	f.fails(dir+"/out/r.tgz", nil, "--source-allow")
	f.fails(dir+"/in/link/r.tgz", nil, "escapes")
	f.fails(dir+"/in/link", nil, "escapes")
}

func TestS3IsSignedWithTheReposKeysOnly(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "the-servers")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "own")
	var got *http.Request
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { got = r; serveArchive(w, r) })
	f, uri := newFixture(t, server), "s3::"+server+"/bucket/a+b.tgz?region=eu-west-1&version=7"
	if f.get(uri, nil); got.Header.Get("Authorization") != "" || got.RequestURI != "/bucket/a%2Bb.tgz?versionId=7" {
		t.Errorf("%s %v", got.RequestURI, got.Header)
	}
	f.get(uri, secret{"accesskey": "id", "secretkey": "key"})
	// Sign what arrived again, as S3 would.
	again := httptest.NewRequest(http.MethodGet, server+got.RequestURI, nil)
	again.Header.Set("X-Amz-Content-Sha256", got.Header.Get("X-Amz-Content-Sha256"))
	signed, err := time.Parse("20060102T150405Z", got.Header.Get("X-Amz-Date"))
	harness.Check(t, err)
	harness.Check(t, awssigner.NewSigner(func(o *awssigner.SignerOptions) { o.DisableURIPathEscaping = true }).SignHTTP(t.Context(),
		aws.Credentials{AccessKeyID: "id", SecretAccessKey: "key"}, again, got.Header.Get("X-Amz-Content-Sha256"), "s3", "eu-west-1", signed))
	if got.Header.Get("Authorization") != again.Header.Get("Authorization") {
		t.Errorf("got %v, want %v", got.Header, again.Header)
	}
}

func TestS3Addresses(t *testing.T) {
	for text, want := range map[string]string{
		"s3://b/k.tgz?region=eu-west-1":        "https://s3.eu-west-1.amazonaws.com/b/k.tgz eu-west-1",
		"s3://b/k.tgz?region=cn-north-1":       "https://s3.cn-north-1.amazonaws.com.cn/b/k.tgz cn-north-1",
		"b.s3-us-gov-west-1.amazonaws.com/k":   "https://b.s3-us-gov-west-1.amazonaws.com/k us-gov-west-1",
		"s3::https://s3.amazonaws.com/b/k?a=b": "https://s3.amazonaws.com/b/k us-east-1",
	} {
		uri, err := source.Parse(text)
		harness.Check(t, err)
		object, sign := s3Object(Request{URI: uri, Secret: map[string][]byte{"accesskey": {'a'}, "secretkey": {'b'}}}, "")
		request := httptest.NewRequest(http.MethodGet, object.String(), nil)
		harness.Check(t, sign(request))
		if got := object.String() + " " + strings.Split(request.Header.Get("Authorization"), "/")[2]; got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestS3FollowsTheBucketsRegionAndShowsItsErrors(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/s3/"):
			w.WriteHeader(http.StatusMovedPermanently)
		case r.URL.Path == "/b/missing":
			http.Error(w, "<Error><Code>NoSuchKey</Code><Message>The specified key does not exist.</Message></Error>", http.StatusNotFound)
		default:
			serveArchive(w, r)
		}
	})
	f, keys := newFixture(t, server), secret{"accesskey": "id", "secretkey": "s3cret"}
	f.get("s3::"+server+"/b/k", keys)
	f.fails("s3::"+server+"/b/missing", keys, "NoSuchKey: The specified key does not exist.", "region eu-west-1")
	for text, want := range map[string]string{"s3://b/k": "s3.eu-west-1.amazonaws.com", "b.s3.amazonaws.com/k": "b.s3.eu-west-1.amazonaws.com"} {
		uri, err := source.Parse(text)
		harness.Check(t, err)
		if object, _ := s3Object(Request{URI: uri}, "eu-west-1"); object.Host != want {
			t.Errorf("%s is retried at %s", text, object.Host)
		}
	}
}
