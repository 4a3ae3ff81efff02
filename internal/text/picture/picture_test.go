package picture

import (
	"bytes"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"github.com/heddle/heddle/model"
)

func TestAnImageGetsItsTrueTypeUnlessItIsCutShort(t *testing.T) {
	var asPNG, asJPEG, asGIF bytes.Buffer
	square := image.NewGray(image.Rect(0, 0, 40, 40))
	if err := errors.Join(png.Encode(&asPNG, square), jpeg.Encode(&asJPEG, square, nil), gif.Encode(&asGIF, square, nil)); err != nil {
		t.Fatal(err)
	}
	for mediaType, data := range map[string]string{
		"image/png": asPNG.String(), "image/jpeg": asJPEG.String(), "image/gif": asGIF.String(),
		"image/webp": "RIFF\x1a\x00\x00\x00WEBPVP8L\r\x00\x00\x00/\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00",
	} {
		for _, whole := range []string{data, data + "an editor's notes"} {
			part, err := Accept(model.Image{MediaType: "Image/JPG; q=1", Data: []byte(whole)})
			if err != nil || part.Image.MediaType != mediaType || string(part.Image.Data) != whole {
				t.Errorf("a whole %s gave %+v, %v", mediaType, part.Image, err)
			}
		}
		for n := range len(data) - 4 {
			if _, err := Accept(model.Image{MediaType: mediaType, Data: []byte(data[:n])}); err == nil {
				t.Errorf("%d of the %d bytes of %s were accepted", n, len(data), mediaType)
			}
		}
	}
}

func TestOtherDataGoesByItsLabel(t *testing.T) {
	for label, want := range map[string]string{
		"image/png": "not image/png", "image/jpg": "not image/jpg", "text/html": "not an image", "": "not an image", "image/\xff": "not an image",
	} {
		if _, err := Accept(model.Image{MediaType: label, Data: []byte("<html>")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", label, err, want)
		}
	}
	if part, err := Accept(model.Image{MediaType: "image/heic", Data: []byte("ftypheic")}); err != nil || part.Image.MediaType != "image/heic" {
		t.Errorf("HEIC gave %+v, %v", part.Image, err)
	}
}
