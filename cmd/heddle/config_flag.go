package main

// configValue is the flag --config, which counts its uses.
type configValue struct{ app *app }

func (v configValue) Set(path string) error {
	v.app.configPath = path
	v.app.configs++
	return nil
}

func (v configValue) String() string { return v.app.configPath }
func (configValue) Type() string     { return "string" }

func (a *app) warnOfRepeatedConfig() {
	if a.configs > 1 {
		a.warnf("-c is repeated, and only the last one, %s, is used; to serve several agents, use heddle serve --agent FILE --agent FILE", a.configPath)
	}
}
