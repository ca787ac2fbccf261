package fake

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
)

// maxPixels keeps a small file that claims a huge size from exhausting memory.
const maxPixels = 1 << 27

func reencode(file *io.SectionReader, contentType string, quality int) ([]byte, error) {
	config, format, err := image.DecodeConfig(io.NewSectionReader(file, 0, file.Size()))
	switch {
	case err != nil || format != "jpeg" && format != "png":
		return nil, errors.New("it is not a JPEG or a PNG")
	case contentType != "image/"+format:
		return nil, fmt.Errorf("it is image/%s, but was declared as %q", format, contentType)
	case int64(config.Width)*int64(config.Height) > maxPixels:
		return nil, fmt.Errorf("it has more than %d pixels", maxPixels)
	}
	picture, _, err := image.Decode(file)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if format == "png" {
		err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&out, picture)
	} else {
		err = jpeg.Encode(&out, picture, &jpeg.Options{Quality: quality})
	}
	return out.Bytes(), err
}
