package tokens

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/heddle/heddle/model"
)

func FuzzTextGrowsWithItsLength(f *testing.F) {
	f.Add("The  quickBrown fox's 12345\r\n\t{\"a\": [1]}", "東京 привет 👩‍👧 \xff")
	f.Fuzz(func(t *testing.T, head, tail string) {
		head += "." // so that no character spans the two
		// No byte is more than a token, but the estimate is of chances.
		if part, whole := Text(head), Text(head+tail); part < 1 || whole < part || whole > 2*len(head+tail) {
			t.Fatalf("%d tokens for the head, and %d for all %d bytes", part, whole, len(head+tail))
		}
	})
}

func FuzzImageSizesAgreeWithTheDecoders(f *testing.F) {
	picture := image.NewGray(image.Rect(0, 0, 30, 2))
	var asPNG, asGIF, asJPEG bytes.Buffer
	if png.Encode(&asPNG, picture) != nil || gif.Encode(&asGIF, picture, nil) != nil || jpeg.Encode(&asJPEG, picture, nil) != nil {
		f.Fatal("cannot encode the seeds")
	}
	for _, seed := range [][]byte{asPNG.Bytes(), asGIF.Bytes(), asJPEG.Bytes(), []byte("RIFF....WEBPVP8X..............")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if cost := imageTokens(&model.Image{Data: data}); cost < tileBaseTokens || cost > maxImageTokens {
			t.Fatalf("the image costs %d tokens", cost)
		}
		width, height := dimensions(data)
		if want, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil && width > 0 && (width != want.Width || height != want.Height) {
			t.Fatalf("got %d×%d, want %d×%d", width, height, want.Width, want.Height)
		}
	})
}
