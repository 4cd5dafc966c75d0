package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// An access is the right that a route asks of its caller.
type access int

const (
	public access = iota // health checks, which tell nothing and change nothing
	read
	write
	administer
)

// A guard decides who may call a route.
type guard struct {
	// allowAnonymous opens reads and writes to any host name. Without it the
	// listener is on loopback, and only a browser can be tricked into calling.
	allowAnonymous bool
}

var errForeignPage = errors.New("requests from a web page of another origin are refused")

func (g guard) check(r *http.Request, need access) error {
	switch {
	case need == public:
		return nil
	case isFromForeignPage(r, need):
		return errForeignPage
	case need == administer:
		return checkLocalAdmin(r)
	case !g.allowAnonymous && !isLoopbackHost(r.Host):
		// A page can make its own DNS name point at loopback, but cannot change the Host that it sends.
		return fmt.Errorf("host %.100q is not localhost or a loopback address: start the server with --allow-anonymous to serve other names", r.Host)
	}
	return nil
}

func isFromForeignPage(r *http.Request, need access) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		return err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host)
	}
	// Browsers send no Origin for images, scripts and links. Following a link to read is harmless.
	site := r.Header.Get("Sec-Fetch-Site")
	isLink := need == read && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (site == "cross-site" || site == "same-site") && !isLink
}

func checkLocalAdmin(r *http.Request) error {
	const rule = "admin calls are answered only on the server's own machine, through localhost"
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		return fmt.Errorf("%s: this one came from %s", rule, r.RemoteAddr)
	}
	if !isLoopbackHost(r.Host) {
		return fmt.Errorf("%s: this one was sent to host %.100q", rule, r.Host)
	}
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return fmt.Errorf("%s: the header %s shows that this one came through a proxy", rule, name)
		}
	}
	return nil
}

func isLoopbackHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}
