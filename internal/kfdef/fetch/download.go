package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssigner "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

// download gets an archive or a file over HTTP or from S3.
func (f *Fetcher) download(ctx context.Context, from Request, previous Copy) (Copy, error) {
	s, err := f.newSession(from)
	if err != nil {
		return Copy{}, err
	}
	if from.URI.Kind == source.S3 {
		s.origin, s.authorize = s3Object(from)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.origin.String(), nil)
	if err != nil {
		return Copy{}, err
	}
	if previous.etag != "" {
		request.Header.Set("If-None-Match", previous.etag)
	} else if previous.lastModified != "" {
		request.Header.Set("If-Modified-Since", previous.lastModified)
	}
	response, err := s.do(request)
	if err != nil {
		return Copy{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && previous.Digest != "" {
		return previous, nil
	}
	if response.ContentLength > maxDownloadBytes {
		return Copy{}, errTooLarge
	}
	format := Archive
	if from.SingleFile {
		format = File
	}
	stored, err := f.store(response.Body, format, from.URI.Checksum)
	if err != nil {
		return Copy{}, fmt.Errorf("%s, but %w", describe(response), err)
	}
	stored.etag, stored.lastModified = response.Header.Get("ETag"), response.Header.Get("Last-Modified")
	return stored, nil
}

var s3Region = regexp.MustCompile(`(?:^|\.)s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com`)

// s3Object returns the address of an object, and signs with the repo's keys if it has any: never with the server's own.
func s3Object(from Request) (*url.URL, func(*http.Request) error) {
	location, options := from.URI.URL, from.URI.URL.Query()
	object := &url.URL{Scheme: location.Scheme, Host: location.Host, Path: location.Path}
	region := cmp.Or(options.Get("region"), "us-east-1")
	if location.Scheme == "s3" {
		object = &url.URL{Scheme: "https", Host: "s3." + region + ".amazonaws.com", Path: "/" + location.Host + location.Path}
	} else if match := s3Region.FindStringSubmatch(location.Host); match != nil {
		region = match[1]
	}
	object.RawPath = httpbinding.EscapePath(object.Path, false)
	if options.Has("version") {
		object.RawQuery = url.Values{"versionId": options["version"]}.Encode()
	}
	keys := aws.Credentials{
		AccessKeyID:     cmp.Or(from.text("accesskey"), options.Get("aws_access_key_id")),
		SecretAccessKey: cmp.Or(from.text("secretkey"), options.Get("aws_access_key_secret")),
		SessionToken:    cmp.Or(from.text("sessiontoken"), options.Get("aws_access_token")),
	}
	return object, func(request *http.Request) error {
		if !keys.HasKeys() {
			return nil
		}
		noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
		request.Header.Set("X-Amz-Content-Sha256", noBody)
		signer := awssigner.NewSigner(func(o *awssigner.SignerOptions) { o.DisableURIPathEscaping = true })
		return signer.SignHTTP(request.Context(), keys, request, noBody, "s3", region, time.Now())
	}
}
