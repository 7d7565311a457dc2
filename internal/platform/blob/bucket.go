package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	cloud "gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"
)

// bucket stores blobs in S3, with the AWS SDK's default credential chain.
type bucket struct {
	*cloud.Bucket
}

// openBucket also lists the bucket, so that an invalid name or credential fails at startup, not at the first upload.
func openBucket(ctx context.Context, rawURL string) (bucket, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != s3blob.Scheme || u.User != nil || len(u.Path) > 1 {
		return bucket{}, errors.New("ROOST_BLOB_URL must look like s3://bucket?region=eu-west-1&prefix=roost/, " +
			"with any credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
	}
	var mux cloud.URLMux // It applies the prefix parameter.
	mux.RegisterBucket(s3blob.Scheme, &s3blob.URLOpener{})
	b, err := mux.OpenBucketURL(ctx, u)
	if err != nil { // The outer error quotes the whole URL.
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return bucket{}, fmt.Errorf("Cannot use ROOST_BLOB_URL: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if _, _, err := b.ListPage(ctx, cloud.FirstPageToken, 1, nil); err != nil {
		return bucket{}, errors.Join(fmt.Errorf("Cannot list the bucket at ROOST_BLOB_URL: %w", err), b.Close())
	}
	return bucket{b}, nil
}

func (b bucket) putBlob(ctx context.Context, key string, r io.Reader) error {
	return b.Upload(ctx, key, r, &cloud.WriterOptions{ContentType: "application/octet-stream"})
}

func (b bucket) openBlob(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	r, err := b.NewReader(ctx, key, &cloud.ReaderOptions{BeforeRead: disableChecksumWarning})
	if err != nil {
		return nil, 0, mapNotFoundError(err)
	}
	return r, r.Size(), nil
}

// disableChecksumWarning stops the SDK from printing a line for each read from a server that sends no checksum.
func disableChecksumWarning(as func(any) bool) error {
	var options *[]func(*s3.Options)
	if as(&options) {
		*options = append(*options, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	}
	return nil
}

func (b bucket) deleteBlob(ctx context.Context, key string) error {
	return mapNotFoundError(b.Delete(ctx, key))
}

func (b bucket) listKeys(ctx context.Context, prefix string, yield func(string) bool) error {
	objects, getError := b.List(&cloud.ListOptions{Prefix: prefix}).All(ctx)
	for object := range objects {
		if !yield(object.Key) {
			return nil
		}
	}
	return getError()
}

func mapNotFoundError(err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fs.ErrNotExist
	}
	return err
}
