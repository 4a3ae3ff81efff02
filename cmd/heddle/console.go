package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// consoleStart says where the web console starts, and whether to open it.
type consoleStart struct {
	// route is the part of the link's fragment that names a session and a view.
	route     string
	inBrowser bool
}

func (c consoleStart) link(server announcement) string {
	if server.HTTP == "" {
		return ""
	}
	fragment := c.route
	if server.Token != "" { // a generated one, which needs no escaping
		fragment = strings.TrimPrefix(fragment+"&token="+server.Token, "&")
	}
	return strings.TrimSuffix(server.HTTP+"/#"+fragment, "#")
}

// open hands the link to the desktop, if there is one. It may fail, since the link has been printed.
func (c consoleStart) open(link string) {
	var opener *exec.Cmd
	switch {
	case !c.inBrowser:
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", link)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		opener = exec.Command("xdg-open", link)
	}
	if opener != nil {
		go func() { _ = opener.Run() }()
	}
}
