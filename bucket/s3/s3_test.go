package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/bucket/s3"
)

// These tests are about replies that a real store rarely gives. Package e2e has the rest.

func setKeys(t *testing.T, id string) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": id, "AWS_ACCESS_KEY": "", "AWS_SECRET_KEY": "",
		"AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN": "", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "", "AWS_EC2_METADATA_DISABLED": "",
		"AWS_REGION": "us-east-1", "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(t.TempDir(), "none"), "AWS_CONFIG_FILE": filepath.Join(t.TempDir(), "none"),
	} {
		t.Setenv(name, value)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *s3.Bucket {
	setKeys(t, "test")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b, err := s3.Open("s3://name/some/prefix/", server.URL)
	require.NoError(t, err)
	return b
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	const endpoint = "http://127.0.0.1:1"
	check := func(address, endpoint, want string) {
		_, err := s3.Open(address, endpoint)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
	setKeys(t, "")
	check("s3://name", endpoint, "AWS_ACCESS_KEY_ID")
	setKeys(t, "test")
	check("name/prefix", endpoint, "s3://NAME")
	check("s3://", endpoint, "s3://NAME")
	check("s3://key:secret@name", endpoint, "s3://NAME")
	check("s3://name/a/../b", endpoint, "prefix")
	check("s3://name", "127.0.0.1:1", "http://HOST")
	check("s3://name", "http://key:secret@127.0.0.1:1", "http://HOST")
	check("s3://name", endpoint+"/name", "http://HOST")
}

func TestKeysOfARoleSignRequests(t *testing.T) {
	const keys = `{"Code":"Success","AccessKeyId":"ROLE","SecretAccessKey":"s","Token":"t","Expiration":"2999-01-01T00:00:00Z"}`
	mux := http.NewServeMux()
	for pattern, reply := range map[string]string{
		"/container":        keys,
		"/latest/api/token": "token",
		"/latest/meta-data/iam/security-credentials/{$}":  "role",
		"/latest/meta-data/iam/security-credentials/role": keys,
		"/sts": `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
	}
	mux.HandleFunc("/name/a", func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=ROLE/") {
			refuse(http.StatusForbidden, "AccessDenied")(w, r)
		}
	})
	mock := httptest.NewServer(mux)
	defer mock.Close()
	identity := filepath.Join(t.TempDir(), "identity")
	require.NoError(t, os.WriteFile(identity, []byte("token"), 0o600))

	// Each source is pointed at the mock.
	for _, variables := range []map[string]string{
		{"AWS_WEB_IDENTITY_TOKEN_FILE": identity, "AWS_ENDPOINT_URL_STS": mock.URL + "/sts"},
		{"AWS_CONTAINER_CREDENTIALS_FULL_URI": mock.URL + "/container"},
		{"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": mock.URL},
	} {
		setKeys(t, "")
		for name, value := range variables {
			t.Setenv(name, value)
		}
		b, err := s3.Open("s3://name", mock.URL)
		require.NoError(t, err)
		require.NoError(t, b.Put(t.Context(), "a", strings.NewReader("contents")), variables)
	}
}

func TestRefusalsGetTheirClass(t *testing.T) {
	check := func(status int, code string, ofRead, ofWrite error) {
		b := serve(t, refuse(status, code))
		_, _, err := b.Get(t.Context(), "a")
		require.ErrorIs(t, err, ofRead, code)
		require.ErrorContains(t, err, "s3://name/some/prefix/a")
		_, err = b.PutIf(t.Context(), "a", nil, "old")
		require.ErrorIs(t, err, ofWrite, code)
	}
	check(http.StatusNotFound, "NoSuchKey", fs.ErrNotExist, bucket.ErrConflict)
	check(http.StatusPreconditionFailed, "PreconditionFailed", bucket.ErrConflict, bucket.ErrConflict)
	check(http.StatusConflict, "ConditionalRequestConflict", bucket.ErrUnavailable, bucket.ErrUnavailable)
	check(http.StatusNotFound, "NoSuchBucket", bucket.ErrUnavailable, bucket.ErrUnavailable)
	check(http.StatusForbidden, "AccessDenied", bucket.ErrUnavailable, bucket.ErrUnavailable)
}

func TestNotFoundOfAProxyIsNoMissingObject(t *testing.T) {
	b := serve(t, http.NotFound)
	_, _, err := b.Get(t.Context(), "a")
	require.ErrorIs(t, err, bucket.ErrUnavailable)
	_, err = b.PutIf(t.Context(), "a", nil, "old")
	require.ErrorIs(t, err, bucket.ErrUnavailable)
}

func TestOverlappingConditionalWriteIsRepeated(t *testing.T) {
	var overlapped atomic.Bool
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !overlapped.Swap(true) {
			refuse(http.StatusConflict, "ConditionalRequestConflict")(w, r)
		} else if r.Header.Get("If-None-Match") == "*" {
			refuse(http.StatusPreconditionFailed, "PreconditionFailed")(w, r)
		}
	})
	_, err := b.PutIf(t.Context(), "a", []byte("contents"), bucket.Absent)
	require.ErrorIs(t, err, bucket.ErrConflict)
}

func TestBrokenReplyIsNeitherAShortObjectNorDamage(t *testing.T) {
	b := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "only this")
	})
	_, err := b.GetRange(t.Context(), "a", 0, 100)
	require.ErrorIs(t, err, bucket.ErrUnavailable)
	require.NotErrorAs(t, err, new(syscall.Errno))
}

func TestInterruptedListingIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := serve(t, refuse(http.StatusForbidden, "AccessDenied")).List(ctx, "")
	require.ErrorIs(t, err, bucket.ErrUnavailable)
}

func TestUploadWhoseSourceBreaksStoresNothing(t *testing.T) {
	var completed atomic.Bool
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch query := r.URL.Query(); {
		case query.Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodDelete:
			w.WriteHeader(http.StatusNoContent)
		case !query.Has("partNumber"):
			completed.Store(true)
		}
	})
	for _, sound := range []io.Reader{strings.NewReader("small"), bytes.NewReader(make([]byte, 17<<20))} {
		err := b.Put(t.Context(), "a", io.MultiReader(sound, iotest.ErrReader(io.ErrUnexpectedEOF)))
		require.True(t, errors.Is(err, io.ErrUnexpectedEOF) && !completed.Load(), err)
	}
}
