package jsonx

import (
	"fmt"
	"os"
	"strconv"
)

const (
	depthVariable = "HEDDLE_MAX_JSON_DEPTH"
	defaultDepth  = 200
	// greatestDepth leaves room for records and requests around a value, since the decoders stop at 10,000.
	greatestDepth = 5000
)

// MaxDepth is how deeply a value from outside may nest. It is read once from
// the environment. If the setting is unusable, it is the default, and ErrMaxDepth says why.
var MaxDepth, ErrMaxDepth = parseDepth(os.Getenv(depthVariable))

func parseDepth(setting string) (int, error) {
	if setting == "" {
		return defaultDepth, nil
	}
	depth, err := strconv.Atoi(setting)
	if err != nil || depth < defaultDepth || depth > greatestDepth {
		return defaultDepth, fmt.Errorf("%s is %q: it must be a number from %d to %d", depthVariable, setting, defaultDepth, greatestDepth)
	}
	return depth, nil
}
