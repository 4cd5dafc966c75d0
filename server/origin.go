package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// isFromForeignPage reports whether a browser may be making the call for a web page that is not ours.
func (c *call) isFromForeignPage() bool {
	site := c.header.Get("Sec-Fetch-Site")
	if site == "same-origin" { // which holds even if a proxy has changed the Host
		return false
	}
	if origin := c.header.Get("Origin"); origin != "" {
		// Hosts alone cannot tell http://NAME from https://NAME, so a browser's own word comes first.
		u, err := url.Parse(origin)
		return site != "" || err != nil || u.Host == "" || !strings.EqualFold(u.Host, c.host)
	}
	// Browsers send no Origin for images, scripts and links.
	if site == "" {
		// Over plain HTTP beyond localhost they send no Sec-Fetch-Site either. The page
		// cannot see the answer, so only a GET that changes something is a danger.
		return c.changesByGET && isBrowser(c.header)
	}
	isHarmlessLink := c.need <= read && c.header.Get("Sec-Fetch-Dest") == "document"
	return site != "none" && !isHarmlessLink
}

func isBrowser(header http.Header) bool {
	return strings.HasPrefix(header.Get("User-Agent"), "Mozilla/")
}

// checkLocal returns why the call is not straight from the server's own machine, if it is not.
func (c *call) checkLocal() error {
	if from, err := netip.ParseAddrPort(c.address); err != nil || !from.Addr().IsLoopback() {
		return fmt.Errorf("this one came from %s", c.address)
	}
	if !isLoopbackHost(c.host) {
		return fmt.Errorf("this one was sent to host %.100q", c.host)
	}
	for name := range c.header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return fmt.Errorf("the header %.100s shows that this one came through a proxy", name)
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
