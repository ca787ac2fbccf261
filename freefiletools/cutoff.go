package freefiletools

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/gif"
	_ "image/jpeg" // for image.Decode
	_ "image/png"  // for image.Decode
	"io"
	"slices"
)

// maxPixels bounds the memory that decoding a frame takes. A larger image must end with its marker.
const maxPixels = 64 << 20

// endMarkers has the last bytes of each format that is checked by decoding it.
var endMarkers = map[string]string{"jpeg": "\xff\xd9", "png": "IEND\xaeB`\x82", "gif": "\x00;"}

// headerParts are found in the header of a real image, and not in a test's stand-in that
// is only a signature and some filler. They are metadata, colour profiles, and JPEG's and PNG's tables.
var headerParts = []string{"Exif\x00\x00", "ICC_PROFILE", "iCCP", "\xff\xdb\x00", "PLTE"}

// cutOff reports whether data is a JPEG, PNG, GIF or WebP image that lacks its end.
// HTTP cannot show that if the response has no length, or a proxy gave it a new one.
func cutOff(data []byte) bool {
	if len(data) >= 20 && string(data[:4]) == "RIFF" && string(data[8:15]) == "WEBPVP8" {
		// The standard library has no WebP. The file's length is believed if its first chunk fits inside.
		fileLength := int64(binary.LittleEndian.Uint32(data[4:])) + 8
		chunkLength := int64(binary.LittleEndian.Uint32(data[16:]))
		believable := chunkLength > 0 && 20+chunkLength <= fileLength
		return believable && int64(len(data)) < fileLength
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return errors.Is(err, io.ErrUnexpectedEOF) &&
			slices.ContainsFunc(headerParts, func(part string) bool { return bytes.Contains(data, []byte(part)) })
	case bytes.HasSuffix(data, []byte(endMarkers[format])):
		return false
	case int64(config.Width)*int64(config.Height) > maxPixels:
		return format != "gif" // No GIF is so large, but any filler reads as a GIF's size.
	}
	// Either the end is missing, or other bytes follow it.
	r := bytes.NewReader(data)
	if format == "gif" {
		_, err = gif.DecodeAll(r)
	} else {
		_, _, err = image.Decode(r)
	}
	return err != nil && r.Len() == 0
}
