// Package s3 is a bucket.Bucket in Amazon S3, or in a store with the same API.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/halitedb/halite/bucket"
)

// Scheme starts the address of a bucket.
const Scheme = "s3://"

const (
	// partBytes times S3's 10,000 parts is the largest object.
	partBytes = 16 << 20
	// deleteBatch is the most objects that S3 deletes in one request.
	deleteBatch = 1000
	attempts    = 3
	// idleConnections covers the requests of a failover, so that few need a handshake.
	idleConnections = 64
)

// A Bucket is the objects under one prefix of an S3 bucket.
type Bucket struct {
	client       minio.Core
	name, prefix string
}

var _ bucket.Bucket = (*Bucket)(nil)

// Open returns the bucket at s3://NAME/PREFIX, without sending a request. An empty
// endpoint stands for AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's.
func Open(address, endpoint string) (*Bucket, error) {
	rest, hasScheme := strings.CutPrefix(address, Scheme)
	name, prefix, _ := strings.Cut(rest, "/")
	if !hasScheme || s3utils.CheckValidBucketName(name) != nil {
		return nil, errors.New("the address of a bucket must be s3://NAME or s3://NAME/PREFIX")
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		if !fs.ValidPath(prefix) || prefix == "." {
			return nil, fmt.Errorf("the prefix %q has a part that is empty or only dots", prefix)
		}
		prefix += "/"
	}
	server, err := url.Parse(cmp.Or(endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" || server.User != nil || strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	keys, err := findKeys()
	if err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(server.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = idleConnections
	client, err := minio.New(server.Host, &minio.Options{
		Creds: keys, Secure: server.Scheme == "https", Transport: transport, MaxRetries: attempts,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return &Bucket{minio.Core{Client: client}, name, prefix}, nil
}

func (b *Bucket) String() string { return strings.TrimSuffix(Scheme+b.name+"/"+b.prefix, "/") }

// A storeError has the class that package bucket promises, and the store's own words.
type storeError struct {
	text  string
	class error
}

func (e storeError) Error() string { return e.text }
func (e storeError) Unwrap() error { return e.class }

// failure gives an error its class. It drops the errors that it wraps, such as a
// socket's errno, lest they be taken for those of a file.
func (b *Bucket) failure(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	class := bucket.ErrUnavailable
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey && response.XMLName.Local == "":
		// The client makes that code up for any 404, such as that of a proxy which has lost its store.
		err = errors.New("the endpoint has answered 404, but not as an S3 server does")
	case response.Code == minio.NoSuchKey:
		class = fs.ErrNotExist
	case response.StatusCode == http.StatusPreconditionFailed:
		class = bucket.ErrConflict
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return storeError{fmt.Sprintf("%s %s/%s: %v", verb, b, name, err), class}
}

// Get implements bucket.Bucket.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, bucket.Version, error) {
	return b.get(ctx, name, minio.GetObjectOptions{})
}

// GetRange implements bucket.Bucket.
func (b *Bucket) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	var opts minio.GetObjectOptions
	if err := opts.SetRange(offset, offset+length-1); err != nil {
		return nil, err
	}
	contents, _, err := b.get(ctx, name, opts)
	return contents, err
}

func (b *Bucket) get(ctx context.Context, name string, opts minio.GetObjectOptions) ([]byte, bucket.Version, error) {
	body, info, err := b.open(ctx, name, opts)
	if err != nil {
		return nil, bucket.Absent, err
	}
	defer body.Close()
	contents := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), partBytes)+bytes.MinRead))
	_, err = contents.ReadFrom(body)
	return contents.Bytes(), bucket.Version(info.ETag), err
}

// Open implements bucket.Bucket.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, err := b.open(ctx, name, minio.GetObjectOptions{})
	return body, err
}

func (b *Bucket) open(ctx context.Context, name string, opts minio.GetObjectOptions) (io.ReadCloser, minio.ObjectInfo, error) {
	ctx, deadline := newDeadline(ctx, 0)
	body, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, opts)
	if err != nil {
		defer deadline.end()
		if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
			return http.NoBody, info, nil
		}
		return nil, info, b.failure(ctx, "reading", name, err)
	}
	deadline.suspend()
	return &download{body, deadline, func(err error) error { return b.failure(ctx, "reading", name, err) }}, info, nil
}

// List implements bucket.Bucket.
func (b *Bucket) List(ctx context.Context, prefix string) (objects []bucket.Object, _ error) {
	ctx, deadline := newDeadline(ctx, 0)
	defer deadline.end()
	for o := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if o.Err != nil {
			return nil, b.failure(ctx, "listing", prefix, o.Err)
		}
		deadline.renew(0)
		if !strings.HasSuffix(o.Key, "/") { // some stores and consoles keep folders as objects
			objects = append(objects, bucket.Object{Name: strings.TrimPrefix(o.Key, b.prefix), Size: o.Size, Version: bucket.Version(o.ETag), Modified: o.LastModified})
		}
	}
	slices.SortFunc(objects, func(a, b bucket.Object) int { return cmp.Compare(a.Name, b.Name) })
	// The iterator ends without an error when its context does.
	return objects, b.failure(ctx, "listing", prefix, ctx.Err())
}

// Put implements bucket.Bucket. An error from contents is returned as it is.
func (b *Bucket) Put(ctx context.Context, name string, contents io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(contents, partBytes))
	if err != nil {
		return err
	}
	if len(head) < partBytes {
		_, err = b.put(ctx, name, head, minio.PutObjectOptions{})
		return err
	}
	ctx, deadline := newDeadline(ctx, partBytes)
	defer deadline.end()
	source := &upload{contents: io.MultiReader(bytes.NewReader(head), contents), deadline: deadline}
	_, err = b.client.Client.PutObject(ctx, b.name, b.prefix+name, source, -1, minio.PutObjectOptions{PartSize: partBytes})
	return cmp.Or(source.err, b.failure(ctx, "writing", name, err))
}

// PutIf implements bucket.Bucket.
func (b *Bucket) PutIf(ctx context.Context, name string, contents []byte, old bucket.Version) (bucket.Version, error) {
	var opts minio.PutObjectOptions
	if old == bucket.Absent {
		opts.SetMatchETagExcept("*")
	} else {
		opts.SetMatchETag(string(old))
	}
	version, err := b.put(ctx, name, contents, opts)
	if errors.Is(err, fs.ErrNotExist) { // Amazon's answer to If-Match on a missing key
		err = storeError{err.Error(), bucket.ErrConflict}
	}
	return version, err
}

func (b *Bucket) put(ctx context.Context, name string, contents []byte, opts minio.PutObjectOptions) (bucket.Version, error) {
	ctx, deadline := newDeadline(ctx, len(contents))
	defer deadline.end()
	opts.DisableMultipart = true
	for try := 1; ; try++ {
		info, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(contents), int64(len(contents)), opts)
		// Amazon asks for a conditional write to be repeated if it has overlapped another, and the client does not.
		if try == attempts || minio.ToErrorResponse(err).Code != "ConditionalRequestConflict" {
			return bucket.Version(info.ETag), b.failure(ctx, "writing", name, err)
		}
	}
}

// Delete implements bucket.Bucket.
func (b *Bucket) Delete(ctx context.Context, names ...string) error {
	for batch := range slices.Chunk(names, deleteBatch) {
		if err := b.deleteBatch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bucket) deleteBatch(ctx context.Context, names []string) error {
	const eachTakes = 20 * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, patience+time.Duration(len(names))*eachTakes, errNoAnswer)
	defer cancel()
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = b.prefix + name
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.name, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err == nil {
		for result := range results {
			if minio.ToErrorResponse(result.Err).Code != minio.NoSuchKey {
				err = cmp.Or(err, result.Err)
			}
		}
	}
	return b.failure(ctx, "deleting", names[0], cmp.Or(err, ctx.Err()))
}
