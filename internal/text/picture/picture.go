// Package picture checks an image before it is stored. It reads no pixels, so
// damage inside an image is left for the provider to find.
package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/heddle/heddle/model"
)

// format is a type of image that can be told from its bytes.
type format struct {
	mediaType     string
	starts, whole func(data []byte) bool
}

var formats = [...]format{
	{"image/png", startsWith("\x89PNG\r\n\x1a\n"), contains("IEND")},
	{"image/jpeg", startsWith("\xff\xd8\xff"), contains("\xff\xd9")},
	{"image/gif", startsWith("GIF8"), contains("\x00;")},
	{
		"image/webp",
		func(data []byte) bool {
			return len(data) >= 12 && string(data[:4]) == "RIFF" && string(data[8:12]) == "WEBP"
		},
		func(data []byte) bool { return int64(binary.LittleEndian.Uint32(data[4:])) <= int64(len(data)-8) },
	},
}

func startsWith(signature string) func([]byte) bool {
	return func(data []byte) bool { return bytes.HasPrefix(data, []byte(signature)) }
}

// contains looks for an end mark anywhere, since cameras and editors put data after it.
func contains(end string) func([]byte) bool {
	return func(data []byte) bool { return bytes.Contains(data, []byte(end)) }
}

// Accept returns a copy of an image as a part, or says why it is invalid. PNG, JPEG,
// GIF and WebP data gets its true type, since providers refuse one that is
// mislabelled. Any other type of image keeps its declared type.
func Accept(image model.Image) (model.Part, error) {
	if len(image.Data) == 0 {
		return model.Part{}, errors.New("it has no data")
	}
	declared, _, _ := mime.ParseMediaType(image.MediaType) // empty if it is malformed
	if !strings.HasPrefix(declared, "image/") {
		return model.Part{}, fmt.Errorf("data of type %.100q is not an image: it needs a media type such as image/png", image.MediaType)
	}
	recognisable := declared == "image/jpg"
	for _, f := range formats {
		switch {
		case !f.starts(image.Data):
			recognisable = recognisable || declared == f.mediaType
		case f.whole(image.Data):
			return model.ImagePart(f.mediaType, bytes.Clone(image.Data)), nil
		default:
			return model.Part{}, fmt.Errorf("its %s data is cut short", f.mediaType)
		}
	}
	if recognisable {
		return model.Part{}, fmt.Errorf("its data is not %s", declared)
	}
	return model.ImagePart(declared, bytes.Clone(image.Data)), nil
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/", " ", "", "\t", "", "\r", "", "\n", "")

// DecodeBase64 reads data as clients and servers send it: in either alphabet, with
// or without padding and white space, bare or as a data URL.
func DecodeBase64(text string) ([]byte, error) {
	if strings.HasPrefix(text, "data:") {
		if _, data, found := strings.Cut(text, ";base64,"); found {
			text = data
		}
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(standardAlphabet.Replace(text), "="))
	if err != nil {
		return nil, errors.New("its data is not base64")
	}
	return data, nil
}
