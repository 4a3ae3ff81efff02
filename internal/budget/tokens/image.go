package tokens

import (
	"bytes"
	"encoding/binary"

	"github.com/heddle/heddle/model"
)

// Providers scale an image down and then charge by its area or by tiles. The
// estimate is the larger of the two.
const (
	pixelsPerToken = 750
	maxEdge        = 1568
	// maxImageTokens is also the price of an image whose size is unknown.
	maxImageTokens = 1600

	tileEdge       = 512
	tileTokens     = 170
	tileBaseTokens = 85
	tiledLongEdge  = 2048
	tiledShortEdge = 768
)

func imageTokens(image *model.Image) int {
	width, height := dimensions(image.Data)
	if width <= 0 || height <= 0 {
		return maxImageTokens
	}
	long, short := float64(max(width, height)), float64(min(width, height))

	scale := min(1, maxEdge/long)
	byArea := long * scale * short * scale / pixelsPerToken

	scale = min(1, tiledLongEdge/long, tiledShortEdge/short)
	tiles := func(edge float64) int { return (max(int(edge*scale), 1) + tileEdge - 1) / tileEdge }
	byTiles := tileBaseTokens + tileTokens*tiles(long)*tiles(short)

	return min(max(int(byArea), byTiles), maxImageTokens)
}

// dimensions reads the header of a PNG, GIF, JPEG or WebP image, or returns
// zeros. The standard library would link whole decoders, and has none for WebP.
func dimensions(data []byte) (width, height int) {
	big, little := binary.BigEndian, binary.LittleEndian
	has := func(offset int, magic string) bool { return bytes.HasPrefix(data[offset:], []byte(magic)) }
	switch {
	case len(data) < 30:
	case has(0, "\x89PNG"):
		return int(big.Uint32(data[16:])), int(big.Uint32(data[20:]))
	case has(0, "GIF8"):
		return int(little.Uint16(data[6:])), int(little.Uint16(data[8:]))
	case has(0, "\xff\xd8"):
		return jpegDimensions(data[2:])
	case has(8, "WEBPVP8 "):
		return int(little.Uint16(data[26:]) & 0x3fff), int(little.Uint16(data[28:]) & 0x3fff)
	case has(8, "WEBPVP8L"):
		bits := little.Uint32(data[21:])
		return int(bits&0x3fff) + 1, int(bits>>14&0x3fff) + 1
	case has(8, "WEBPVP8X"):
		return int(little.Uint32(data[23:])>>8) + 1, int(little.Uint32(data[26:])>>8) + 1
	}
	return 0, 0
}

// jpegDimensions skips segments up to a baseline, extended or progressive frame header.
func jpegDimensions(data []byte) (width, height int) {
	for len(data) >= 9 && data[0] == 0xff {
		if marker := data[1]; 0xc0 <= marker && marker <= 0xc2 {
			return int(binary.BigEndian.Uint16(data[7:])), int(binary.BigEndian.Uint16(data[5:]))
		}
		data = data[min(2+int(binary.BigEndian.Uint16(data[2:])), len(data)):]
	}
	return 0, 0
}
