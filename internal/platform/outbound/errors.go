package outbound

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"roost/internal/platform/apperr"
)

// DescribeError returns a user-facing cause of a failed request. It omits the URL that net/http puts in its errors, whose
// query may hold a key.
func DescribeError(err error) string {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		return appErr.Error()
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return "Host " + dnsErr.Name + " was not found"
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return "Timed out"
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "Connection refused"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "The server closed the connection"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "The server speaks http, not https"
	}
	return err.Error()
}

// RedactURL returns a URL without the parts that may hold a secret: its user, password, query and fragment.
func RedactURL(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// ParseURL parses an absolute http or https URL. Its error, an apperr.Invalid, does not include text.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, apperr.Invalid.New("The URL must be a valid one that starts with http:// or https://")
	}
	return u, nil
}
