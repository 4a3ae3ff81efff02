package main

import (
	"errors"
	"fmt"
	"html"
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
	// redirect is the file that leads the browser to the link.
	redirect string
}

func (c *consoleStart) link(server announcement) string {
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
// Other users can read a process's arguments, so the link and its token go in a file that only the owner can read.
func (c *consoleStart) open(link string) {
	opener := desktopOpener()
	if !c.inBrowser || opener == nil {
		return
	}
	file, err := os.CreateTemp("", "heddle-console-*.html")
	if err != nil {
		return
	}
	c.redirect = file.Name()
	_, err = fmt.Fprintf(file, redirectPage, html.EscapeString(link))
	if errors.Join(err, file.Close()) == nil {
		opener.Args = append(opener.Args, c.redirect)
		go func() { _ = opener.Run() }()
	}
}

const redirectPage = `<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url=%[1]s">
<title>Heddle</title>
<a href="%[1]s">Open the console</a>
`

// close removes the file that open wrote.
func (c *consoleStart) close() {
	if c.redirect != "" {
		_ = os.Remove(c.redirect) // its token ends with the server
	}
}

// desktopOpener returns the command that opens a file given as one more argument, or nil.
func desktopOpener() *exec.Cmd {
	switch {
	case runtime.GOOS == "darwin":
		return exec.Command("open")
	case runtime.GOOS == "windows":
		return exec.Command("rundll32", "url.dll,FileProtocolHandler")
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return exec.Command("xdg-open")
	default:
		return nil
	}
}
