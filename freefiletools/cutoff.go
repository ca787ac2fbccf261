package freefiletools

import (
	"bytes"
	"encoding/binary"
)

// cutOff reports whether data is a JPEG, PNG, GIF or WebP image that lacks its
// end. It follows the format's structure, so bytes after the end do not matter,
// nor does the end of an embedded thumbnail.
//
// It says so only on evidence beyond the signature, since mocks often answer with
// a signature and filler. So an image cut within its first header goes unnoticed.
func cutOff(data []byte) bool {
	switch {
	case hasAt(data, 0, "\xff\xd8\xff"):
		return jpegCutOff(data)
	case hasAt(data, 0, "\x89PNG\r\n\x1a\n\x00\x00\x00\x0dIHDR"):
		return pngCutOff(data[8:])
	case hasAt(data, 0, "GIF87a"), hasAt(data, 0, "GIF89a"):
		return gifCutOff(data)
	case hasAt(data, 0, "RIFF") && hasAt(data, 8, "WEBPVP8"):
		return webpCutOff(data)
	}
	return false
}

func hasAt(data []byte, at int, s string) bool {
	return len(data) >= at+len(s) && string(data[at:at+len(s)]) == s
}

// skip drops n bytes, or all of them if there are fewer.
func skip(data []byte, n int64) []byte { return data[min(n, int64(len(data))):] }

// jpegCutOff steps over the segments before the pixels. Among the pixels, the
// bytes of the end marker are escaped.
func jpegCutOff(data []byte) bool {
	const startOfScan, endOfImage = 0xda, 0xd9
	exif := hasAt(data, 6, "Exif\x00\x00") // Evidence enough, as this first segment can be long.
	segments := 0
	for data = data[2:]; len(data) >= 2; {
		switch marker := data[1]; {
		case data[0] != 0xff || marker < 0xc0 || marker == endOfImage:
			return false
		case marker == 0xff: // Padding.
			data = data[1:]
		case marker == startOfScan:
			return segments > 0 && !bytes.Contains(data, []byte{0xff, endOfImage})
		case len(data) < 4:
			data, segments = nil, segments+1
		default:
			data, segments = skip(data, 2+int64(binary.BigEndian.Uint16(data[2:]))), segments+1
		}
	}
	return segments > 1 || exif
}

// pngCutOff steps over chunks: a length, a name, the data and a checksum.
func pngCutOff(data []byte) bool {
	const framing = 12
	notLetter := func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }
	chunks := 0
	for ; len(data) >= 8; chunks++ {
		switch name := data[4:8]; {
		case bytes.ContainsFunc(name, notLetter):
			return false
		case string(name) == "IEND":
			return len(data) < framing
		}
		data = skip(data, framing+int64(binary.BigEndian.Uint32(data)))
	}
	return chunks > 1
}

// gifCutOff steps over extensions and frames, each a header and then a run of
// counted blocks, looking for the trailer.
func gifCutOff(data []byte) bool {
	const extension, frame = 0x21, 0x2c
	palette := func(flagsAt int) int64 {
		if len(data) <= flagsAt || data[flagsAt]&0x80 == 0 {
			return 0
		}
		return 6 << (data[flagsAt] & 7)
	}
	frames := 0
	for data = skip(data, 13+palette(10)); len(data) > 0; data = skip(data, 1) {
		switch data[0] {
		case extension:
			data = skip(data, 2)
		case frame:
			data, frames = skip(data, 11+palette(9)), frames+1
		default: // The trailer, or not a GIF after all.
			return false
		}
		for len(data) > 0 && data[0] != 0 {
			data = skip(data, 1+int64(data[0]))
		}
	}
	return frames > 0
}

// webpCutOff believes the container's length if the first chunk's fits inside it.
func webpCutOff(data []byte) bool {
	if len(data) < 20 {
		return false
	}
	whole, first := int64(binary.LittleEndian.Uint32(data[4:])), int64(binary.LittleEndian.Uint32(data[16:]))
	return 0 < first && first+12 <= whole && int64(len(data)) < whole+8
}
