package model

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	maxRedirects = 5
	maxErrorBody = 64 << 10
)

// stayOnHost follows no redirect to another host or scheme, where the key would go too.
func stayOnHost(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// encoder makes the body of a request. It is called again for a redirect, so that
// a request in flight need not keep a second copy of its conversation.
type encoder func() ([]byte, error)

// open returns the body and its size. The reader lets go of the bytes once they have been read.
func (encode encoder) open() (io.ReadCloser, int64, error) {
	var data []byte
	// Encoding would double the stack of the caller, which keeps it for as long as its agent runs.
	var encoding errgroup.Group
	encoding.Go(func() (err error) {
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("%v", fault) // It must fail the task, not the daemon.
			}
		}()
		data, err = encode()
		return err
	})
	if err := encoding.Wait(); err != nil {
		return nil, 0, &Error{Class: Rejected, Message: "encode the request: " + err.Error()}
	}
	return io.NopCloser(&unsent{data}), int64(len(data)), nil
}

// unsent is what is left of a body. It drops the bytes with the last read, which may be long before the reply ends.
type unsent struct{ data []byte }

func (u *unsent) Read(p []byte) (int, error) {
	n := copy(p, u.data)
	u.data = u.data[n:]
	if len(u.data) > 0 {
		return n, nil
	}
	u.data = nil
	return n, io.EOF
}

// post sends JSON to a path below the base URL. It returns a successful response, or an error.
func (t target) post(ctx context.Context, path string, header http.Header, body encoder) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.base.JoinPath(path).String(), nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = t.query
	maps.Copy(request.Header, header)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "errand")
	if t.key != "" {
		request.Header.Set("Authorization", "Bearer "+t.key)
	}
	maps.Copy(request.Header, t.header)
	request.Body, request.ContentLength, err = body.open()
	if err != nil {
		return nil, err
	}
	request.GetBody = func() (io.ReadCloser, error) {
		again, _, err := body.open()
		return again, err
	}
	return t.send(request)
}

func (t target) send(request *http.Request) (*http.Response, error) {
	client := http.Client{Transport: t.transport, CheckRedirect: stayOnHost}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL, _, _ = strings.Cut(failed.URL, "?") // It may hold a secret.
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, &Error{Class: Down, Message: err.Error() + "; if you trust its issuer, set SSL_CERT_FILE"}
	}
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode < http.StatusBadRequest {
		return nil, &Error{
			Class: Rejected, Status: response.StatusCode,
			Message: fmt.Sprintf("the provider redirects to %q; if you trust that address, use it as the base URL",
				response.Header.Get("Location")),
		}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // The status is enough without it.
	return nil, classify(response.StatusCode, response.Header, body)
}
