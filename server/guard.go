package server

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/api"
)

const anyName = "*"

// checkHost keeps out pages whose own name has been made to resolve to this server.
func (s *Server) checkHost(r *http.Request) error {
	host := hostName(r.Host)
	if host == "localhost" || listed(s.opts.Hosts, host) {
		return nil
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || ip.IsUnspecified() || local != nil && local.AddrPort().Addr().Unmap() == ip {
			return nil
		}
	}
	return api.Errorf(api.CodeForbiddenHost, "the host %.100q is not among the server's allowed hosts", host)
}

// checkOrigin refuses pages of other origins unless CORS allows them, and answers their preflights.
func (s *Server) checkOrigin(w http.ResponseWriter, r *http.Request) (answered bool, err error) {
	origin, header := strings.ToLower(r.Header.Get("Origin")), w.Header()
	header.Add("Vary", "Origin")
	if host := strings.ToLower(r.Host); origin == "" || origin == "http://"+host || origin == "https://"+host {
		return false, nil
	}
	if !listed(s.opts.CORSOrigins, origin) {
		return false, api.Errorf(api.CodeForbiddenOrigin, "the origin %.100q is not among the server's CORS origins", origin)
	}
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Expose-Headers", "Retry-After")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID, *")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}

func listed(names []string, name string) bool {
	return slices.Contains(names, name) || slices.Contains(names, anyName)
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

func normalHosts(hosts []string) (normal []string, err error) {
	for _, host := range hosts {
		if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
			host = "[" + host + "]"
		}
		if host != anyName && (hostName(host) == "" || strings.ContainsAny(host, "/* ")) {
			return nil, fmt.Errorf("the allowed host %q is not a name such as agent.example.com, or *", host)
		}
		normal = append(normal, hostName(host))
	}
	return normal, nil
}

// normalOrigins writes origins as browsers do.
func normalOrigins(origins []string) (normal []string, err error) {
	for _, given := range origins {
		origin := strings.ToLower(strings.TrimSuffix(given, "/"))
		if origin != anyName {
			u, err := url.Parse(origin)
			if err != nil || u.Host == "" || u.Scheme+"://"+u.Host != origin || strings.Contains(origin, anyName) {
				return nil, fmt.Errorf("the CORS origin %q is not one such as https://app.example.com, or *", given)
			}
			origin = strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		}
		normal = append(normal, origin)
	}
	return normal, nil
}
