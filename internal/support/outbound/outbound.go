// Package outbound sends a task's HTTP requests by the proxy and certificate settings of its
// caller. The standard library would use those of the shell that happened to start the daemon.
package outbound

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/errand/errand/internal/support/filecache"
)

const (
	fileVariable = "SSL_CERT_FILE"
	dirVariable  = "SSL_CERT_DIR"
	// Linux distributions keep the authorities that they trust in one of these places.
	debianRoots = "/etc/ssl/certs/*"
	redHatRoots = "/etc/pki/tls/certs/*"
)

// Proxy reads the proxy that an environment names.
func Proxy(env []string) httpproxy.Config {
	get := func(name string) string { return cmp.Or(getenv(env, name), getenv(env, strings.ToLower(name))) }
	return httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}
}

func getenv(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// route is all that tells one transport from another.
type route struct {
	proxy              httpproxy.Config
	certFile, certDirs string
}

var transports filecache.Cache[route, *http.Transport]

// Transport returns the transport for an environment. Callers with the same settings share its connections.
func Transport(env []string) http.RoundTripper {
	r := route{Proxy(env), getenv(env, fileVariable), getenv(env, dirVariable)}
	return transports.Get(r, r.transport)
}

func (r route) transport(files *filecache.Files) *http.Transport {
	proxyFor := r.proxy.ProxyFunc()
	return &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: r.roots(files)},
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		// Each request in flight has a pair. Only headers and small events go through them.
		WriteBufferSize: 1 << 10,
		ReadBufferSize:  2 << 10,
	}
}

// roots returns the authorities to trust, or nil for the system's. Either variable adds to
// those, and both together replace them, as they do for any Go program on Linux.
func (r route) roots(files *filecache.Files) *x509.CertPool {
	if r.certFile == "" && r.certDirs == "" && !daemonHasOwnRoots() {
		return nil
	}
	pool := x509.NewCertPool()
	if r.certFile == "" || r.certDirs == "" {
		pool = systemRoots().Clone()
	}
	if r.certFile != "" {
		addFile(pool, files, r.certFile)
	}
	addFolders(pool, files, r.certDirs)
	return pool
}

// daemonHasOwnRoots reports whether what the standard library takes for the system's authorities is something else.
func daemonHasOwnRoots() bool {
	return runtime.GOOS == "linux" && (os.Getenv(fileVariable) != "" || os.Getenv(dirVariable) != "")
}

var systemRoots = sync.OnceValue(func() *x509.CertPool {
	if pool, err := x509.SystemCertPool(); err == nil && !daemonHasOwnRoots() {
		return pool
	}
	pool := x509.NewCertPool()
	paths, _ := filepath.Glob(debianRoots) // Both patterns are well formed.
	more, _ := filepath.Glob(redHatRoots)
	for _, path := range append(paths, more...) {
		certificates, _ := filecache.ReadText(path)
		pool.AppendCertsFromPEM([]byte(certificates))
	}
	return pool
})

// A file that cannot be read adds nothing, and a server that needed it is then refused.
func addFile(pool *x509.CertPool, files *filecache.Files, path string) {
	certificates, _ := files.Text(path)
	pool.AppendCertsFromPEM([]byte(certificates))
}

func addFolders(pool *x509.CertPool, files *filecache.Files, list string) {
	for _, dir := range filepath.SplitList(list) {
		entries, _ := files.List(dir)
		for _, entry := range entries {
			addFile(pool, files, filepath.Join(dir, entry.Name()))
		}
	}
}
